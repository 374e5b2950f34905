# feater-open for a GPU and COCO, continued from the packaged weights. It has not been run at this
# scale. Render 300,000 synthetic people for it.
_base_ = ["../_base_/open_gpu.py"]

# Not load_from, which --resume drops even where there is nothing to resume yet.
model = dict(
    init_cfg=dict(_delete_=True, type="Pretrained", checkpoint="feater://feater-open"),
    backbone=dict(frozen_blocks=0, drop_path=0.15),
)

coco, _, lsp, synthetic = _base_.train_dataloader.dataset.datasets
coco.update(
    data_root="data/coco",
    ann_file="annotations/person_keypoints_train2017.json",
    data_prefix=dict(img="train2017"),
)
train_dataloader = dict(
    batch_size=128,
    dataset=dict(datasets=[coco, lsp, synthetic], ratios=[0.55, 0.1, 0.35]),
)

steps = 60_000
train_cfg = dict(max_iters=steps, val_interval=5000)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.02, end=500, by_epoch=False),
    dict(type="CosineAnnealingLR", begin=500, end=steps, by_epoch=False),
]
auto_scale_lr = dict(base_batch_size=128)
default_hooks = dict(checkpoint=dict(interval=5000))
