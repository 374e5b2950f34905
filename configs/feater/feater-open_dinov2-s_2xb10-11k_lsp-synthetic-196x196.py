# The first stage of feater-open, and all of version 0.1's: sport and synthetic people.
_base_ = ["../_base_/runtime.py", "../_base_/estimator.py"]

input_size = (196, 196)
focal = 2.5  # crop widths: a whole person seen from about five metres
blocks = dict(
    type="FeatER",
    num_maps=64,
    map_size=(28, 28),
    num_heads=2,
    scale_by="head",
    drop_path=0.0,
    recompute=False,
)

model = dict(
    backbone=dict(type="DINOv2", input_size=input_size, frozen_blocks=4),
    neck=dict(**blocks, num_blocks=2, in_channels=384, upscale=2),
    head=dict(
        type="FeatERMeshHead",
        heatmap=dict(type="LandmarkHeatmaps", in_channels=64),
        reconstruction=dict(type="MapReconstruction", blocks=dict(**blocks, num_blocks=1)),
        lifting=dict(
            type="PriorLifting",
            in_channels=64,
            prior=dict(
                type="PosePrior",
                focal=focal,
                init_cfg=dict(type="Pretrained", checkpoint="work_dirs/pose_prior.pth"),
            ),
        ),
        mesh=dict(type="HybrIKMesh", body="open", max_drift=0.08),
        loss=dict(
            type="MeshLoss",
            weights=dict(
                heatmaps=1.0,
                depth_hints=10.0,
                reconstruction_mse=0.05,
                uvd=4.0,
                joints=4.0,
                bone_directions=0.6,
                bone_lengths=3.0,
                twists=1.0,
                betas=0.2,
            ),
        ),
    ),
    test_cfg=dict(flip_test=True),
)
backend_cfg = dict(compile_through="head")

crop = dict(type="SmoothAffine", input_size=input_size)
augment = [
    dict(type="GetBBoxCenterScale"),
    dict(type="RandomFlip"),
    dict(
        type="RandomBBoxTransform",
        shift_factor=0.06,
        shift_prob=0.5,
        scale_factor=(0.85, 1.25),
        rotate_factor=30,
        rotate_prob=0.4,
    ),
    crop,
    dict(type="RandomChannelGain", spread=0.2),
    dict(type="RandomPoorPicture", prob=0.3),
    dict(type="ShadeOutsideBox", from_keypoints=True),
    dict(type="GenerateMeshTargets", focal=focal),
    dict(type="PackPoseInputs"),
]
lsp = dict(type="LspDataset", data_root="data/lsp", data_prefix=dict(img="images"))
scenery = "data/backgrounds"
load = [
    dict(type="LoadImage"),
    dict(type="KeypointsToPoints"),
    dict(type="RandomUpright", prob=0.6),
]
clutter = [
    dict(
        type="RandomBystander", dataset=dict(**lsp, ann_file="train.json", pipeline=load), prob=0.35
    ),
    dict(type="RandomOccluder", scenery=scenery, prob=0.2),
    dict(type="RandomCutOff", scenery=scenery, prob=0.38),
]
photos = dict(**lsp, ann_file="train.json", pipeline=load + clutter)
synthetic = dict(
    type="MeshDataset",
    ann_file="annotations.npz",
    # A quarter of the pictures are close-ups already.
    pipeline=[dict(type="LoadImage"), dict(type="RandomCutOff", scenery=scenery, prob=0.12)],
)
train_dataloader = dict(
    batch_size=10,
    num_workers=0,  # The ranks fill two cores already.
    sampler=dict(type="MixtureSampler"),
    collate_fn=dict(type="packed_collate"),
    dataset=dict(
        type="MixedDataset",
        datasets=[
            photos,
            # The last 600, LSP's own, are the only photos that are mostly of upright people.
            dict(**photos, indices=-600),
            dict(**synthetic, data_root="data/synthetic/train"),
            dict(**synthetic, data_root="data/synthetic/captured"),
        ],
        ratios=[0.42, 0.08, 0.25, 0.25],
        pipeline=augment,
    ),
)
val_dataloader = test_dataloader = dict(
    batch_size=16,
    num_workers=0,
    sampler=dict(type="DefaultSampler", shuffle=False, round_up=False),
    dataset=dict(
        **lsp,
        ann_file="val.json",
        test_mode=True,
        pipeline=[
            dict(type="LoadImage"),
            dict(type="GetBBoxCenterScale"),
            crop,
            dict(type="ShadeOutsideBox"),
            dict(type="PackPoseInputs"),
        ],
    ),
)
val_evaluator = test_evaluator = dict(type="LimbPCK")

steps = 11000
train_cfg = dict(_delete_=True, type="ResumableIterLoop", max_iters=steps, val_interval=2000)
optim_wrapper = dict(
    type="Bfloat16OptimWrapper",
    optimizer=dict(type="AdamW", lr=1.5e-3, betas=(0.9, 0.98), weight_decay=0.02),
    clip_grad=dict(max_norm=5.0),
    paramwise_cfg=dict(
        custom_keys={
            "backbone": dict(lr_mult=0.08),
            # Lower blocks know more that is worth keeping.
            **{
                f"backbone.vit.blocks.{i}.": dict(lr_mult=0.08 * 0.85 ** (11 - i))
                for i in range(12)
            },
            "head.lifting.prior": dict(lr_mult=0.03),
        }
    ),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.02, end=80, by_epoch=False),
    dict(
        type="LinearLR",
        start_factor=1.0,
        end_factor=0.01,
        begin=steps // 3,
        end=steps,
        by_epoch=False,
    ),
]
auto_scale_lr = dict(base_batch_size=20)
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=200, max_keep_ckpts=3))
log_processor = dict(by_epoch=False)
