# DC-GNet as in its paper: on a coarse first mesh that is regressed from a CNN's pooled features.
_base_ = ["feater.py"]

model = dict(
    backbone=dict(_delete_=True, type="TimmBackbone", model_name=_base_.model.backbone.model_name),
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
optim_wrapper = dict(
    optimizer=dict(lr=2e-3), clip_grad=dict(max_norm=1.0), paramwise_cfg=dict(custom_keys={})
)
