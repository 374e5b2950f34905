# feater-open-tiny: feater-open's neck, head and data, on a small CNN.
_base_ = ["feater-open_dinov2-s_1xb256-10k_everyday-196x196.py"]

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

for loader in (_base_.train_dataloader, _base_.val_dataloader, _base_.test_dataloader):
    for step in loader.dataset.pipeline:
        if step.type == "SmoothAffine":
            step.input_size = input_size
        elif step.type == "ShadeOutsideBox":
            step.blank_patches = 16

steps = 5000
train_cfg = dict(
    max_iters=steps,
    val_interval=steps,
    echoes=2,
    echo_memory=300,
    compile=_base_.train_cfg.compile[1:],
)
optim_wrapper = dict(
    optimizer=dict(lr=3e-3),
    paramwise_cfg=dict(
        _delete_=True,
        norm_decay_mult=0,
        bias_decay_mult=0,
        custom_keys={"head.lifting.prior": dict(lr_mult=0.03)},
    ),
)
_base_.param_scheduler[1].update(begin=steps // 5, end=steps)
