# Table 5, on COCO: the reconstruction module in the 2D part.
_base_ = ["../feater_hrnet-w32-s3_8xb64-210e_coco-256x192.py"]

reconstruction = dict(
    type="MapReconstruction", blocks=dict(type="FeatER", num_maps=32, map_size=(48, 64))
)
model = dict(neck=dict(reconstruction=reconstruction), head=dict(reconstruction_weight=0.005))
