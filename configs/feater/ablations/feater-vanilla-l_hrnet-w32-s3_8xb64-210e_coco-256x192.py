# Table 3: VanillaTransformer_L. The paper gives no width; this one has its parameter count.
_base_ = ["../feater_hrnet-w32-s3_8xb64-210e_coco-256x192.py"]

model = dict(neck=dict(type="VanillaTransformer", width=768, ffn_ratio=4))
