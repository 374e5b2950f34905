_base_ = ["feater-open_short.py"]

model = dict(head=dict(reconstruction=None))
del _base_.model.head.loss.weights["reconstruction_mse"]
