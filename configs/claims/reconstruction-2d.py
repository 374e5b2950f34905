# The reconstruction module in the paper's "2D part", so that the heatmaps are read after it too.
_base_ = ["no-reconstruction.py"]

model = dict(
    neck=dict(
        reconstruction=dict(type="MapReconstruction", blocks=dict(**_base_.blocks, num_blocks=1))
    ),
    head=dict(loss=dict(weights=dict(neck_reconstruction_mse=0.05))),
)
