# Table 7: no reconstruction module, and without 3DPW's training set.
_base_ = ["feater-hybrik-no-rec_hrnet-w32-s3_4xb24-60e_mix-256x256.py"]

train_dataloader = dict(dataset=dict(ratios=[0.4, 0.5, 0.1, 0]))
