# Table 4: no transformer, and so no reconstruction either.
_base_ = ["feater-hybrik-no3dpw_hrnet-w32-s3_4xb24-60e_mix-256x256.py"]

model = dict(
    init_cfg=dict(
        checkpoint="work_dirs/feater-no-transformer_hrnet-w32-s3_8xb64-210e_coco-256x192/epoch_210.pth"
    ),
    neck=None,
    head=dict(
        reconstruction=None,
        loss=dict(weights=dict(reconstruction_mse=0)),
    ),
)
