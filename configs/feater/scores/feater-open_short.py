# A short run of feater-open, against which its ablations are measured.
_base_ = ["../feater-open_dinov2-s_2xb10-11k_lsp-synthetic-196x196.py"]

steps = 250
train_dataloader = dict(batch_size=12)
train_cfg = dict(max_iters=steps, val_interval=steps)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.02, end=30, by_epoch=False),
    dict(type="LinearLR", start_factor=1.0, end_factor=0.01, begin=80, end=steps, by_epoch=False),
]
