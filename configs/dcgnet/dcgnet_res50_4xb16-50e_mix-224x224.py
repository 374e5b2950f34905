# DC-GNet on SMPL, with the supplement's six training sets in SPIN's and GraphCMR's files. It names
# no backbone, ratios or schedule, so those are ours. See docs/dcgnet.md.
_base_ = ["../_base_/runtime.py", "../_base_/estimator.py"]

model = dict(
    backbone=dict(
        type="ResNet",
        depth=50,
        init_cfg=dict(type="Pretrained", checkpoint="torchvision://resnet50"),
    ),
    head=dict(
        type="DCGNetHead",
        in_channels=2048,
        picture_channels=64,
        initial=dict(type="MeshRegressor", in_channels=2048, scores=True),
        mesh=dict(
            type="DCGNet", body="data/smpl", widths=(64, 128, 128, 256, 256, 256), units=(2,) * 6
        ),
        loss=dict(
            type="MeshLoss", weights=dict(vertices=1.0, mesh_joints=1.0, projected=1.0, scores=0.03)
        ),
    ),
    test_cfg=dict(flip_test=False),
)


def spin(name, folder, **options):
    return dict(
        type="MeshDataset",
        data_root="data",
        ann_file=f"spin/{name}.npz",
        data_prefix=dict(img=folder),
        **options,
    )


crop = dict(type="TopdownAffine", input_size=(224, 224))
train_dataloader = dict(
    batch_size=16,
    num_workers=4,
    sampler=dict(type="MixtureSampler"),
    collate_fn=dict(type="packed_collate"),
    dataset=dict(
        type="MixedDataset",
        datasets=[
            spin("h36m_train", "h36m"),
            spin("up_3d_trainval", "up-3d"),
            spin("mpi_inf_3dhp_train", "3dhp/mpi_inf_3dhp_train_set"),
            spin("coco_2014_train", "coco"),
            spin("lsp_dataset_original_train", "lsp_original"),
            spin("mpii_train", "mpii"),
        ],
        ratios=[0.3, 0.2, 0.1, 0.2, 0.05, 0.15],
        pipeline=[
            dict(type="LoadImage"),
            dict(type="GetBBoxCenterScale"),
            dict(type="RandomFlip"),
            dict(type="ClippedNormalBBoxTransform", scale_sigma=0.25),
            crop,
            dict(type="RandomChannelGain", spread=0.4),
            dict(type="GenerateMeshTargets"),
            dict(type="PackPoseInputs"),
        ],
    ),
)
val_dataloader = test_dataloader = dict(
    batch_size=32,
    num_workers=4,
    sampler=dict(type="DefaultSampler", shuffle=False, round_up=False),
    dataset=dict(
        type="MixedDataset",
        datasets=[
            spin("h36m_valid_protocol1", "h36m", benchmark="h36m-p1", test_mode=True),
            spin("h36m_valid_protocol2", "h36m", benchmark="h36m-p2", test_mode=True),
            spin("3dpw_test", "pw3d", benchmark="3dpw", test_mode=True),
            spin("mpi_inf_3dhp_valid", "3dhp", benchmark="3dhp", test_mode=True),
        ],
        pipeline=[
            dict(type="LoadImage"),
            dict(type="GetBBoxCenterScale"),
            crop,
            dict(type="PackPoseInputs"),
        ],
    ),
)
val_evaluator = test_evaluator = dict(type="MeshMetric", protocol="spin", body="data/smpl")
del spin  # MMEngine would try to write it into the run's copy of this file.

train_cfg = dict(_delete_=True, type="ResumableEpochLoop", max_epochs=50, val_interval=10)
optim_wrapper = dict(optimizer=dict(type="Adam", lr=3e-4), clip_grad=dict(max_norm=1.0))
param_scheduler = [dict(type="MultiStepLR", milestones=[40])]
auto_scale_lr = dict(base_batch_size=64)
default_hooks = dict(checkpoint=dict(interval=1, max_keep_ckpts=5))
