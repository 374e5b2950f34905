# The regressed mesh alone: the graph network's last layers start at zero, and stay there.
_base_ = ["dcgnet.py"]

idle = dict(widths=(1,) * 6, units=(0,) * 6, adaptive=False)
model = dict(head=dict(completion=0.0, picture_channels=1, mesh=idle))
optim_wrapper = dict(paramwise_cfg=dict(custom_keys={"head.mesh.out": dict(lr_mult=0)}))
