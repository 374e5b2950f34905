# The regressed mesh alone: the graph network's last layers start at zero, and stay there.
_base_ = ["dcgnet.py"]

model = dict(head=dict(completion=0.0))
optim_wrapper = dict(paramwise_cfg=dict(custom_keys={"head.mesh.out": dict(lr_mult=0)}))
