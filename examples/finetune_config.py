# Fine-tune feater-open on your own photos. This file works from any folder.
#   python tools/train.py examples/finetune_config.py
#   python tools/test.py examples/finetune_config.py work_dirs/finetune_config/iter_500.pth
#   feater infer clip.mp4 --out results --weights work_dirs/finetune_config/iter_500.pth
_base_ = ["feater_mm::feater/feater-open_finetune.py"]

train_dataloader = dict(
    dataset=dict(
        data_root="data/coco",
        ann_file="annotations/person_keypoints_train2017.json",
        data_prefix=dict(img="train2017"),
    )
)
test_dataloader = dict(
    dataset=dict(
        data_root="data/coco",
        ann_file="annotations/person_keypoints_val2017.json",
        data_prefix=dict(img="val2017"),
    )
)
train_cfg = dict(max_iters=500)  # The learning rate's schedule follows it.
