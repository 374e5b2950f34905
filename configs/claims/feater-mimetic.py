# Attention that starts sharp, and blocks that learn faster.
_base_ = ["feater.py"]

model = dict(neck=dict(mimetic=True), head=dict(reconstruction=dict(blocks=dict(mimetic=True))))
faster = dict.fromkeys(("neck.blocks", "head.reconstruction.blocks.blocks"), dict(lr_mult=3))
optim_wrapper = dict(paramwise_cfg=dict(custom_keys=faster))
