# The nodes sample the CNN's levels of 28x28 and 14x14 as well as the last.
_base_ = ["dcgnet.py"]

channels = 64 + 96 + 960
model = dict(
    backbone=dict(out_indices=(-3, -2, -1)),
    neck=dict(_delete_=True, type="FeatureMapProcessor", concat=True),
    head=dict(in_channels=channels, initial=dict(in_channels=channels)),
)
