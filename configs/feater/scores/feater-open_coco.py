# feater-open on all of COCO val2017, in the true boxes.
_base_ = ["../feater-open_dinov2-s_2xb20-16k_everyday-196x196.py"]

labels = "annotations/person_keypoints_val2017.json"
test_dataloader = dict(
    dataset=dict(data_root="data/coco", ann_file=labels, data_prefix=dict(img="val2017"))
)
test_evaluator = dict(ann_file="data/coco/" + labels)
