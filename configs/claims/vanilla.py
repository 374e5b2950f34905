_base_ = ["feater.py"]

model = dict(
    neck=dict(
        _delete_=True,
        type="VanillaTransformer",
        in_channels=64,
        num_maps=64,
        map_size=(28, 28),
        num_blocks=2,
    )
)
