# feater-open's last stage, in which photos teach depth too. See docs/model-card.md.
_base_ = ["feater-open_dinov2-s_2xb20-16k_everyday-196x196.py"]

model = dict(
    init_cfg=dict(checkpoint="work_dirs/open_stage2.pth", new_parts=[]),
    # At the second stage's weight, depths are four fifths of the backbone's squared gradient.
    head=dict(loss=dict(weights=dict(depth_hints=10.0))),
)
_base_.model.head.lifting.prior.init_cfg = None

sources = _base_.train_dataloader.dataset.datasets
for source, name in zip(sources, ("coco_train", "stanford40"), strict=False):
    file = f"data/pseudo_labels/{name}.npz"
    source.pipeline.insert(2, dict(type="AddPseudoLabels", file=file, shape=False))
sources.append({**sources[-1], "data_root": "data/synthetic/more"})
train_dataloader = dict(batch_size=40, dataset=dict(ratios=[0.4, 0.17, 0.13, 0.13, 0.17]))

steps = 2000
train_cfg = dict(max_iters=steps, val_interval=steps)
optim_wrapper = dict(
    constructor="MergedGroupsConstructor",
    optimizer=dict(type="Muon", lr=3.5e-4, momentum=0.9, nesterov=True, ns_steps=4),
    paramwise_cfg=dict(
        _delete_=True,
        custom_keys={
            **{f"backbone.vit.blocks.{i}.": dict(lr_mult=0.3 * 0.9 ** (11 - i)) for i in range(12)},
            "backbone": dict(lr_mult=0.3),
            "head.lifting.prior": dict(lr_mult=0.2, use_fallback=True),
        },
    ),
)
_base_.param_scheduler[0].end = 20
_base_.param_scheduler[1].update(begin=steps // 10, end=steps)
default_hooks = dict(checkpoint=dict(interval=50, max_keep_ckpts=6))
auto_scale_lr = dict(base_batch_size=80)
