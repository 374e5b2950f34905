# Table 5: a reconstruction module in both parts.
_base_ = ["../feater-hybrik_hrnet-w32-s3_4xb24-60e_mix-256x256.py"]

reconstruction = dict(
    type="MapReconstruction", blocks=dict(type="FeatER", num_maps=32, map_size=(64, 64))
)
model = dict(
    init_cfg=dict(
        checkpoint="work_dirs/feater-rec2d_hrnet-w32-s3_8xb64-210e_coco-256x192/epoch_210.pth"
    ),
    neck=dict(reconstruction=reconstruction),
    head=dict(loss=dict(weights=dict(neck_reconstruction_mse=0.005))),
)
