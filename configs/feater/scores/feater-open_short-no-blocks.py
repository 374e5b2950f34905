_base_ = ["feater-open_short.py"]

model = dict(neck=dict(num_blocks=0), head=dict(reconstruction=None))
del _base_.model.head.loss.weights["reconstruction_mse"]
