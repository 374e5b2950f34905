# Attention that starts sharp, and blocks that learn faster.
_base_ = ["feater.py"]

model = dict(neck=dict(mimetic=True), head=dict(reconstruction=dict(blocks=dict(mimetic=True))))
faster = {key: dict(lr_mult=3) for key in ("neck.blocks", "head.reconstruction.blocks.blocks")}
optim_wrapper = dict(paramwise_cfg=dict(custom_keys=faster))
