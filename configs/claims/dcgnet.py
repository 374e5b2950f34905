# DC-GNet as in its paper: on a coarse first mesh that is regressed from a CNN's pooled features.
_base_ = ["feater.py"]

del _base_.model.backbone.widths, _base_.model.backbone.depths
model = dict(
    init_cfg=dict(new_parts=[*_base_.pyramid, "neck.", "head."]),
    backbone=dict(
        type="TimmBackbone", frozen=(*_base_.model.backbone.frozen, "blocks.1", "blocks.2")
    ),
    neck=None,
    head=dict(
        _delete_=True,
        type="DCGNetHead",
        in_channels=960,
        initial=dict(type="MeshRegressor", in_channels=960, focal=_base_.focal, scores=True),
        mesh=dict(type="DCGNet", body="open"),
        loss=dict(
            type="MeshLoss", weights=dict(vertices=1.0, mesh_joints=1.0, projected=1.0, scores=0.03)
        ),
    ),
    test_cfg=dict(flip_test=False),
)
# Only synthetic people have true vertices.
train_dataloader = dict(dataset=dict(ratios=[0.2, 0.05, 0.05, 0.7]))
optim_wrapper = dict(
    clip_grad=dict(max_norm=1.0),
    paramwise_cfg=dict(custom_keys={"head.initial": dict(use_fallback=True)}),
)

train_cfg = dict(max_iters=1000)
_base_.param_scheduler[1].update(begin=200, end=1000)
