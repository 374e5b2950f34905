# The paper's mesh model on a backbone from timm. This file works from any folder.
#   python tools/train.py examples/timm_backbone_config.py
_base_ = ["feater_mm::feater-mesh"]

model = dict(
    init_cfg=None,  # No 2D model with this backbone was trained first.
    backbone=dict(_delete_=True, type="TimmBackbone", model_name="resnet18.a1_in1k"),
    # The neck makes its 64 x 64 maps from the backbone's 512 x 8 x 8. Its error states these two.
    neck=dict(in_channels=512, upscale=8),
)
