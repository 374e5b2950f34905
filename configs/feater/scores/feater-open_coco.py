# feater-open on COCO's people with six or more labels, in their true boxes.
_base_ = ["../feater-open_dinov2-s_2xb10-11k_lsp-synthetic-196x196.py"]

test_dataloader = dict(
    dataset=dict(
        type="CocoDataset",
        data_root="data/coco",
        ann_file="annotations/person_keypoints_train2017.json",
        data_prefix=dict(img="train2017"),
    )
)
test_evaluator = dict(threshold=0.1, length="box", min_labels=6)
