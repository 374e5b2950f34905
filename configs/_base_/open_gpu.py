# What feater-open's third stage and its teacher share: one GPU, more augmentation, and a start from
# the second stage.
_base_ = ["../feater/feater-open_dinov2-s_2xb20-16k_everyday-196x196.py"]

model = dict(
    init_cfg=dict(checkpoint="work_dirs/open_stage2.pth", new_parts=[]),
    # At the second stage's weight, depths are four fifths of the backbone's squared gradient.
    head=dict(loss=dict(weights=dict(depth_hints=10.0))),
)
_base_.model.head.lifting.prior.init_cfg = None

turn = dict(
    type="QuickBBoxTransform",
    shift_factor=0.08,
    shift_prob=0.5,
    scale_factor=(0.8, 1.3),
    rotate_factor=45,
    rotate_prob=0.55,
)
*photos, _ = _base_.train_dataloader.dataset.datasets
for source in photos:
    source.pipeline[-2].prob, source.pipeline[-1].prob = 0.3, 0.18
train_dataloader = dict(
    num_workers=12,
    pin_memory=True,
    dataset=dict(
        pipeline=[*_base_.augment[:2], turn, *_base_.augment[3:-1], dict(type="PackMeshTargets")]
    ),
)

train_cfg = dict(type="StackedIterLoop", compile=["backbone", "neck", "head.reconstruction.blocks"])
optim_wrapper = dict(constructor="MergedGroupsConstructor", optimizer=dict(lr=1.4e-3))
_base_.param_scheduler[0].end = 100
default_hooks = dict(checkpoint=dict(interval=1000, max_keep_ckpts=2))
