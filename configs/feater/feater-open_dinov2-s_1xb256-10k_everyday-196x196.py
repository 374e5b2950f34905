# feater-open, trained on from the packaged weights, on one GPU. See docs/model-card.md.
_base_ = ["feater-open_dinov2-s_2xb20-16k_everyday-196x196.py"]

# Not load_from, which --resume drops even where there is nothing to resume yet.
model = dict(
    init_cfg=dict(_delete_=True, type="Pretrained", checkpoint="feater://feater-open"),
    backbone=dict(frozen_blocks=2, drop_path=0.15),
    head=dict(lifting=dict(prior=dict(init_cfg=None))),
)

augment = [
    _base_.frame,
    dict(type="RandomFlip"),
    dict(
        type="QuickBBoxTransform",
        shift_factor=0.08,
        shift_prob=0.5,
        scale_factor=(0.8, 1.3),
        rotate_factor=45,
        rotate_prob=0.55,
    ),
    *_base_.augment[3:],
]
clutter = [
    dict(type="RandomOccluder", scenery=_base_.scenery, prob=0.35),
    dict(type="RandomCutOff", scenery=_base_.scenery, prob=0.2),
]
*photos, synthetic = _base_.train_dataloader.dataset.datasets
for source in photos:
    source.pipeline[-2:] = clutter
synthetic.data_root = "data/synthetic/large"
train_dataloader = dict(
    batch_size=256,
    num_workers=12,
    dataset=dict(
        datasets=[*photos, synthetic],
        ratios=[0.33, 0.18, 0.11, 0.38],
        pipeline=[*augment[:-1], dict(type="PackMeshTargets")],
    ),
)

steps = 10_000
train_cfg = dict(
    type="StackedIterLoop",
    max_iters=steps,
    val_interval=1000,
    compile=["backbone", "neck", "head.heatmap", "head.reconstruction.blocks"],
)
optim_wrapper = dict(
    constructor="MergedGroupsConstructor",
    optimizer=dict(lr=1.4e-3),
    paramwise_cfg=dict(custom_keys={"head.heatmap": dict(lr_mult=1.0)}),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.02, end=200, by_epoch=False),
    dict(
        type="LinearLR",
        start_factor=1.0,
        end_factor=0.005,
        begin=steps // 5,
        end=steps,
        by_epoch=False,
    ),
]
default_hooks = dict(checkpoint=dict(interval=1000, max_keep_ckpts=3))
auto_scale_lr = dict(base_batch_size=256)
