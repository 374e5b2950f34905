_base_ = ["deep-feater.py"]

model = dict(neck=dict(num_blocks=0))
