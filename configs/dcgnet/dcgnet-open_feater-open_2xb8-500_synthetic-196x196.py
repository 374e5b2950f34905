# dcgnet-open: DC-GNet refines the mesh of feater-open, which stays frozen. See docs/dcgnet.md.
_base_ = ["../feater/feater-open_dinov2-s_2xb20-16k_everyday-196x196.py"]

weights = dict(type="Pretrained", checkpoint="feater://feater-open")
initial = _base_.model.head
initial.lifting.prior.init_cfg = None
model = dict(
    init_cfg=None,
    backbone=dict(frozen_blocks=12, init_cfg=dict(**weights, prefix="backbone.")),
    neck=dict(frozen=True, init_cfg=dict(**weights, prefix="neck.")),
    head=dict(
        _delete_=True,
        type="DCGNetHead",
        in_channels=64,
        initial=dict(**initial, init_cfg=dict(**weights, prefix="head.")),
        mesh=dict(type="DCGNet", body="open"),
        loss=dict(type="MeshLoss", weights=dict(vertices=1.0, mesh_joints=1.0, projected=1.0)),
    ),
)

# Only synthetic people have true vertices. Most are new to feater-open, which errs on them as it
# does in use. The others, and the photos, have poses that motion capture lacks.
photos, _, _, seen = _base_.train_dataloader.dataset.datasets
new = {**seen, "data_root": "data/synthetic/unseen"}
train_dataloader = dict(
    batch_size=8, dataset=dict(datasets=[photos, seen, new], ratios=[0.08, 0.17, 0.75])
)
val_dataloader = test_dataloader = dict(
    dataset=dict(
        _delete_=True,
        type="MeshDataset",
        data_root="data/synthetic/val",
        ann_file="annotations.npz",
        benchmark="synthetic",
        test_mode=True,
        pipeline=_base_.test_dataloader.dataset.pipeline,
    )
)
val_evaluator = test_evaluator = dict(
    _delete_=True, type="MeshMetric", protocol="limbs", body="open"
)

steps = 500
train_cfg = dict(max_iters=steps, val_interval=steps)
optim_wrapper = dict(
    _delete_=True,
    type="Bfloat16OptimWrapper",
    optimizer=dict(type="AdamW", lr=2e-3, betas=(0.9, 0.98), weight_decay=0.02),
    clip_grad=dict(max_norm=1.0),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.02, end=50, by_epoch=False),
    dict(type="LinearLR", start_factor=1.0, end_factor=0.01, begin=50, end=steps, by_epoch=False),
]
auto_scale_lr = dict(base_batch_size=16)
