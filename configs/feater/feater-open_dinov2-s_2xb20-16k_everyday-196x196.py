# feater-open: the model of its first stage, taught everyday people. See docs/model-card.md.
_base_ = ["feater-open_dinov2-s_2xb10-11k_lsp-synthetic-196x196.py"]

model = dict(
    init_cfg=dict(
        type="WarmStart", checkpoint="work_dirs/open_stage1.pth", new_parts=["head.heatmap."]
    ),
    backbone=dict(pretrained=None, skip_blank=True, int8_training=True),
    head=dict(
        heatmap=dict(type="VisibilityHeatmaps"),
        reconstruction=dict(mask_ratio=0.1),
        lifting=dict(prior=dict(init_cfg=dict(checkpoint="work_dirs/pose_prior_stage2.pth"))),
        mesh=dict(match_size=True),
        loss=dict(weights=dict(keypoints=1.0, visibility=0.4, depth_hints=14.0, betas=0.4)),
    ),
)

frame = dict(type="GetBBoxCenterScale", padding=1.15)
shade = dict(type="ShadeOutsideBox", blank_patches=14)
augment = [
    frame,
    dict(type="RandomFlip"),
    dict(
        type="RandomBBoxTransform",
        shift_factor=0.06,
        shift_prob=0.5,
        scale_factor=(0.85, 1.25),
        rotate_factor=35,
        rotate_prob=0.5,
    ),
    _base_.crop,
    dict(type="RandomAnonymousFace", prob=0.12),
    dict(type="RandomChannelGain", spread=0.2),
    dict(type="RandomPoorPicture", prob=0.25),
    dict(type="RandomMotionBlur", prob=0.1),
    dict(**shade, from_keypoints=True, whole_person=True),
    dict(type="GenerateMeshTargets", focal=_base_.focal),
    dict(type="PackPoseInputs"),
]
clutter = [
    dict(type="RandomOccluder", scenery=_base_.scenery, prob=0.2),
    dict(type="RandomCutOff", scenery=_base_.scenery, prob=0.15),
]
everyday = dict(type="CocoDataset", data_root="data/everyday")
coco = dict(
    **everyday,
    ann_file="coco_train.json",
    data_prefix=dict(img="coco_train"),
    pipeline=[dict(type="LoadImage"), dict(type="KeypointsToPoints", labels="coco"), *clutter],
)
stanford40 = dict(
    **everyday,
    ann_file="stanford40.json",
    data_prefix=dict(img="stanford40"),
    pipeline=[dict(type="LoadImage"), dict(type="KeypointsToPoints", labels="model"), *clutter],
)
lsp = dict(
    ann_file="train.json",
    pipeline=[*_base_.load, dict(type="LoosenBox"), *clutter],
)
synthetic = dict(
    data_root="data/synthetic/everyday",
    pipeline=[dict(type="LoadImage"), dict(type="HipsAsLabelled")],
)
train_dataloader = dict(
    batch_size=20,
    dataset=dict(
        datasets=[
            coco,
            stanford40,
            {**_base_.lsp, **lsp},
            {**_base_.synthetic, **synthetic},
        ],
        ratios=[0.36, 0.2, 0.12, 0.32],
        pipeline=augment,
    ),
)
val_dataloader = test_dataloader = dict(
    dataset=dict(
        _delete_=True,
        **everyday,
        ann_file="coco_val.json",
        data_prefix=dict(img="coco_val"),
        test_mode=True,
        pipeline=[dict(type="LoadImage"), frame, _base_.crop, shade, dict(type="PackPoseInputs")],
    )
)
val_evaluator = test_evaluator = dict(
    _delete_=True, type="CocoMetric", ann_file="data/everyday/coco_val.json"
)

steps = 16_000
train_cfg = dict(max_iters=steps, val_interval=2500)
optim_wrapper = dict(
    # At the first stage's rate, DINOv2's weights move by a tenth of their size in 500 steps.
    optimizer=dict(lr=6e-4, weight_decay=0.05),
    paramwise_cfg=dict(
        custom_keys={"head.heatmap": dict(lr_mult=2.5), "head.lifting.prior": dict(lr_mult=0.1)}
    ),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.02, end=60, by_epoch=False),
    dict(
        type="LinearLR",
        start_factor=1.0,
        end_factor=0.01,
        begin=steps // 4,
        end=steps,
        by_epoch=False,
    ),
]
default_hooks = dict(checkpoint=dict(interval=100, max_keep_ckpts=8))
auto_scale_lr = dict(base_batch_size=40)
