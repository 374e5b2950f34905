# Figure 7: 20% of the maps masked. feater-mesh masks 30%.
_base_ = ["../feater-hybrik_hrnet-w32-s3_4xb24-60e_mix-256x256.py"]

model = dict(head=dict(reconstruction=dict(mask_ratio=0.2)))
