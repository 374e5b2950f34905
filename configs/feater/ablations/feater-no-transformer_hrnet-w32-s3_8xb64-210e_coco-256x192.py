# Table 3: no transformer.
_base_ = ["../feater_hrnet-w32-s3_8xb64-210e_coco-256x192.py"]

model = dict(neck=None)
