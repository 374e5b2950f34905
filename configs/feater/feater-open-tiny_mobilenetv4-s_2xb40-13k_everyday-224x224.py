# feater-open-tiny: feater-open's neck and head on a small CNN. Its pseudo-labels are feater-open's.
_base_ = ["feater-open_dinov2-s_2xb40-2k_everyday-196x196.py"]

input_size = (224, 224)
model = dict(
    init_cfg=None,
    backbone=dict(
        _delete_=True,
        type="TimmPyramid",
        model_name="mobilenetv4_conv_small.e2400_r224_in1k",
        widths=(224, 128, 64),
        depths=(3, 4, 2),
    ),
    neck=dict(in_channels=64, upscale=1),
    head=dict(loss=dict(weights=dict(depth_hints=7.0))),
)
_base_.model.head.lifting.prior.init_cfg = dict(
    type="Pretrained", checkpoint="feater://feater-open", prefix="head.lifting.prior."
)

for source in _base_.train_dataloader.dataset.datasets[:2]:
    source.pipeline[2].shape = True
_base_.train_dataloader.dataset.pipeline[-1].type = "PackMeshTargets"
for loader in (_base_.train_dataloader, _base_.val_dataloader, _base_.test_dataloader):
    for step in loader.dataset.pipeline:
        if step.type == "SmoothAffine":
            step.input_size = input_size
        elif step.type == "ShadeOutsideBox":
            step.blank_patches = 16
        elif step.type == "RandomBBoxTransform":
            step.type = "QuickBBoxTransform"

steps = 13_000
train_cfg = dict(type="StackedIterLoop", max_iters=steps, val_interval=2000)
optim_wrapper = dict(
    optimizer=dict(lr=2e-3),
    paramwise_cfg=dict(
        _delete_=True,
        norm_decay_mult=0,
        bias_decay_mult=0,
        custom_keys={"head.lifting.prior": dict(lr_mult=0.02, use_fallback=True)},
    ),
)
_base_.param_scheduler[0].end = 50
_base_.param_scheduler[1].update(begin=steps // 10, end=steps)
default_hooks = dict(checkpoint=dict(interval=200))
