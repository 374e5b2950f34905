_base_ = ["feater.py"]

model = dict(neck=dict(num_blocks=0))
