# feater-open's third stage, in which photos teach depth too. See docs/model-card.md.
_base_ = ["../_base_/open_gpu.py"]

model = dict(backbone=dict(frozen_blocks=2, drop_path=0.15))

sources = _base_.train_dataloader.dataset.datasets
for source, name in zip(sources, ("coco_train", "stanford40", "lsp"), strict=False):
    file = f"data/pseudo_labels/{name}.npz"
    source.pipeline.insert(2, dict(type="AddPseudoLabels", file=file, relabel=name == "stanford40"))
sources.append({**sources[-1], "data_root": "data/synthetic/more"})
train_dataloader = dict(batch_size=256, dataset=dict(ratios=[0.35, 0.19, 0.16, 0.15, 0.15]))

steps = 10_000
train_cfg = dict(max_iters=steps, val_interval=steps)
optim_wrapper = dict(
    paramwise_cfg=dict(
        _delete_=True,
        custom_keys={
            "backbone": dict(lr_mult=0.15),
            **{
                f"backbone.vit.blocks.{i}.": dict(lr_mult=0.15 * 0.87 ** (11 - i))
                for i in range(12)
            },
            "head.lifting.prior": dict(lr_mult=0.1),
        },
    ),
)
_base_.param_scheduler[1].update(begin=steps // 5, end=steps)
auto_scale_lr = dict(base_batch_size=256)
