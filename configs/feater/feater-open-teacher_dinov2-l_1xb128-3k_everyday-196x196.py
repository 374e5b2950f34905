# The teacher whose pseudo-labels feater-open's third stage learns from. Only synthetic people
# teach it depth, which a large backbone carries over to photos better than a small one.
_base_ = ["../_base_/open_gpu.py"]

model = dict(
    init_cfg=dict(new_parts=["backbone.", "neck.stem."]),
    backbone=dict(
        pretrained="facebook/dinov2-large",
        width=1024,
        depth=20,  # of 24
        frozen_blocks=6,
        drop_path=0.1,
        skip_blank=False,
        int8_training=False,
    ),
    neck=dict(in_channels=1024),
)
# Without Stanford40, so that its labels there are a second opinion.
train_dataloader = dict(batch_size=128, dataset=dict(ratios=[0.38, 0, 0.16, 0.46]))

steps = 3000
train_cfg = dict(max_iters=steps, val_interval=steps)
optim_wrapper = dict(
    optimizer=dict(lr=8e-4),
    paramwise_cfg=dict(
        _delete_=True,
        custom_keys={
            "backbone": dict(lr_mult=0.1),
            **{
                f"backbone.vit.blocks.{i}.": dict(lr_mult=0.1 * 0.88 ** (19 - i)) for i in range(20)
            },
            "head.lifting.prior": dict(lr_mult=0.1),
        },
    ),
)
_base_.param_scheduler[1].update(begin=steps // 5, end=steps)
default_hooks = dict(checkpoint=dict(interval=steps, save_optimizer=False))
auto_scale_lr = dict(base_batch_size=128)
