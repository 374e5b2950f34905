# The run against which the papers' claims are tested: see docs/claims.md. As in FeatER's paper, the
# blocks refine the coarse maps of a CNN that knows poses already, and 30% of the maps are masked.
_base_ = ["../feater/feater-open-tiny_mobilenetv4-s_2xb24-21k_everyday-224x224.py"]

pyramid = ["backbone.lateral.", "backbone.narrow.", "backbone.refine."]
lifting = [f"head.lifting.{part}" for part in ("embed", "identity", "to_step", "correct")]
model = dict(
    init_cfg=dict(
        _delete_=True,
        type="WarmStart",
        checkpoint="feater://feater-open-tiny",
        new_parts=[*pyramid, "neck.", "head.heatmap.", "head.reconstruction.", *lifting],
    ),
    backbone=dict(pretrained=False, depths=(0, 0, 0)),
    neck=dict(num_heads=2),
    head=dict(reconstruction=dict(mask_ratio=0.3, blocks=dict(num_heads=2))),
)

_base_.train_dataloader.dataset.datasets[0].pipeline.remove(_base_.taught)
train_dataloader = dict(batch_size=32, dataset=dict(ratios=[0.42, 0.12, 0.11, 0.35]))
val_cfg = val_dataloader = val_evaluator = None

steps = 1200
train_cfg = dict(max_iters=steps)
_base_.param_scheduler[1].update(begin=steps // 5, end=steps)
default_hooks = dict(checkpoint=dict(interval=100, max_keep_ckpts=1))
auto_scale_lr = dict(base_batch_size=32)
