_base_ = ["feater.py"]

model = dict(head=dict(reconstruction=None, loss=dict(weights=dict(reconstruction_mse=0))))
