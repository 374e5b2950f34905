# The run against which the papers' claims are tested: see docs/claims.md. As in FeatER's paper, the
# blocks refine a CNN's coarse maps, and 30% of the maps are masked.
_base_ = ["../feater/feater-open-tiny_mobilenetv4-s_2xb24-21k_everyday-224x224.py"]

model = dict(backbone=dict(depths=(0, 0, 0)), head=dict(reconstruction=dict(mask_ratio=0.3)))

train_dataloader = dict(batch_size=128, num_workers=12, pin_memory=True)
steps = 2000
train_cfg = dict(max_iters=steps, val_interval=steps, echoes=1, echo_memory=300)
default_hooks = dict(checkpoint=dict(interval=500, max_keep_ckpts=2))
auto_scale_lr = dict(base_batch_size=128)
_base_.param_scheduler[1].update(begin=steps // 5, end=steps)
