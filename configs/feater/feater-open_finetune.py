# feater-open, fine-tuned on your own photos with 2D labels in COCO's format. See docs/training.md.
_base_ = ["feater-open_dinov2-s_2xb20-16k_everyday-196x196.py"]

# Not load_from, which --resume drops. These weights are also the teacher that keeps the 3D.
_base_.model.pop("init_cfg", None)
model = dict(init_cfg=dict(type="Pretrained", checkpoint="feater://feater-open"))
custom_hooks = [*_base_.custom_hooks, dict(type="PseudoLabelHook")]

own_photos = dict(type="CocoFormatDataset", data_root="data/mine", data_prefix=dict(img="images"))
train_dataloader = dict(
    batch_size=16,
    num_workers=2,
    dataset=dict(
        _delete_=True,
        **own_photos,
        ann_file="train.json",
        pipeline=[dict(type="LoadImage"), dict(type="KeypointsToPoints"), *_base_.augment],
    ),
)
test_dataloader = dict(
    _delete_=True,
    batch_size=16,
    sampler=dict(type="DefaultSampler", shuffle=False, round_up=False),
    dataset=dict(
        **own_photos,
        ann_file="val.json",
        test_mode=True,
        pipeline=_base_.test_dataloader.dataset.pipeline,
    ),
)
test_evaluator = dict(_delete_=True, type="LimbPCK", threshold=0.1, length="box")
val_cfg = val_dataloader = val_evaluator = None

train_cfg = dict(max_iters=1000)
optim_wrapper = dict(optimizer=dict(lr=2e-4))
# Without an end, the cosine lasts for train_cfg.max_iters.
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, end=20, by_epoch=False),
    dict(type="CosineAnnealingLR", by_epoch=False),
]
auto_scale_lr = dict(base_batch_size=16)
