# Table 5: the reconstruction module in the 2D part only.
_base_ = ["feater-hybrik-rec-both_hrnet-w32-s3_4xb24-60e_mix-256x256.py"]

model = dict(
    head=dict(
        reconstruction=None,
        loss=dict(
            weights=dict(
                _delete_=True,
                uvd=64.0,
                betas=0.01,
                rotations=0.01,
                camera=1.0,
                neck_reconstruction_mse=0.005,
            )
        ),
    )
)
