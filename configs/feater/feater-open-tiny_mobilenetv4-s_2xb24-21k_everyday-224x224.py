# feater-open-tiny: feater-open's neck, head and data, on a small CNN. See docs/model-card-tiny.md.
_base_ = ["feater-open_dinov2-s_2xb20-16k_everyday-196x196.py"]

input_size = (224, 224)
model = dict(
    init_cfg=None,
    backbone=dict(
        _delete_=True,
        type="TimmPyramid",
        model_name="mobilenetv4_conv_small.e2400_r224_in1k",
        widths=(224, 128, 64),
        depths=(3, 4, 2),
        frozen=("conv_stem", "bn1", "blocks.0"),
    ),
    # Each head has a softmax over all pairs of maps, which is a block's largest cost.
    neck=dict(in_channels=64, upscale=1, num_heads=1),
    head=dict(
        reconstruction=dict(blocks=dict(num_heads=1)), loss=dict(weights=dict(depth_hints=7.0))
    ),
)
_base_.model.head.lifting.prior.init_cfg = dict(
    type="Pretrained", checkpoint="feater://feater-open", prefix="head.lifting.prior."
)

taught = dict(type="AddPseudoLabels", file="data/pseudo_labels/coco_train.npz")
_base_.train_dataloader.dataset.datasets[0].pipeline.insert(2, taught)
_base_.train_dataloader.dataset.pipeline[-1].type = "PackMeshTargets"
for loader in (_base_.train_dataloader, _base_.val_dataloader, _base_.test_dataloader):
    for step in loader.dataset.pipeline:
        if step.type == "SmoothAffine":
            step.input_size = input_size
        elif step.type == "ShadeOutsideBox":
            step.blank_patches = 16
        elif step.type == "RandomBBoxTransform":
            step.type = "QuickBBoxTransform"
train_dataloader = dict(batch_size=24, dataset=dict(ratios=[0.42, 0.18, 0.14, 0.26]))

steps = 21_000
train_cfg = dict(type="StackedIterLoop", max_iters=steps, val_interval=1000)
optim_wrapper = dict(
    constructor="MergedGroupsConstructor",
    optimizer=dict(type="MuonAdamW", lr=2e-3, momentum=0.9, nesterov=True, ns_steps=4),
    paramwise_cfg=dict(
        _delete_=True,
        norm_decay_mult=0,
        bias_decay_mult=0,
        custom_keys={
            "head.lifting.prior": dict(lr_mult=0.02, use_fallback=True),
            # MMEngine does not know FeatER's norms, and Muon would take their gains for matrices.
            ".norm": dict(decay_mult=0, use_fallback=True),
        },
    ),
)
_base_.param_scheduler[1].update(begin=steps // 5, end=steps)
default_hooks = dict(checkpoint=dict(interval=50, max_keep_ckpts=16))
auto_scale_lr = dict(base_batch_size=48)
