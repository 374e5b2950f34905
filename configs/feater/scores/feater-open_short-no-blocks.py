_base_ = ["feater-open_short.py"]

model = dict(
    neck=dict(num_blocks=0),
    head=dict(reconstruction=None, loss=dict(weights=dict(reconstruction_mse=0))),
)
