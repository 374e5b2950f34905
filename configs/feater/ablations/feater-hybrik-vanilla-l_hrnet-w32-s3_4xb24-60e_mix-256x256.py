# Table 4: VanillaTransformer_L, in the neck and in the reconstruction module.
_base_ = ["feater-hybrik-no3dpw_hrnet-w32-s3_4xb24-60e_mix-256x256.py"]

vanilla = dict(type="VanillaTransformer", width=768, ffn_ratio=4)
model = dict(
    init_cfg=dict(
        checkpoint="work_dirs/feater-vanilla-l_hrnet-w32-s3_8xb64-210e_coco-256x192/epoch_210.pth"
    ),
    neck=vanilla,
    head=dict(reconstruction=dict(blocks=vanilla)),
)
