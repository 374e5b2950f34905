_base_ = ["dcgnet.py"]

model = dict(head=dict(mesh=dict(adaptive=False)))
