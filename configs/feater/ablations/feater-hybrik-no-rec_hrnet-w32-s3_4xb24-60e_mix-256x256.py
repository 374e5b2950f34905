# Table 5: no reconstruction module.
_base_ = ["../feater-hybrik_hrnet-w32-s3_4xb24-60e_mix-256x256.py"]

model = dict(
    head=dict(
        reconstruction=None,
        loss=dict(weights=dict(reconstruction_mse=0)),
    )
)
