# FeatER on another of MMPose's backbones. The neck makes its maps from ResNet's 2048 x 8 x 6.
_base_ = ["feater_hrnet-w32-s3_8xb64-210e_coco-256x192.py"]

model = dict(
    backbone=dict(
        _delete_=True,
        type="ResNet",
        depth=50,
        init_cfg=dict(type="Pretrained", checkpoint="torchvision://resnet50"),
    ),
    neck=dict(in_channels=2048, upscale=8),
)
