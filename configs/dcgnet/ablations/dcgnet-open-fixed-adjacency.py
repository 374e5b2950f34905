_base_ = ["../dcgnet-open_feater-open_2xb8-500_synthetic-196x196.py"]

model = dict(head=dict(mesh=dict(adaptive=False)))
