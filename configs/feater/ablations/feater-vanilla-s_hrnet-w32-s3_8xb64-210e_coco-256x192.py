# Table 3: VanillaTransformer_S.
_base_ = ["../feater_hrnet-w32-s3_8xb64-210e_coco-256x192.py"]

model = dict(neck=dict(type="VanillaTransformer", width=384))
