# The mesh model's network and schedule. The paper and the release differ in the loss weights.
_base_ = ["runtime.py", "feater_hrnet.py", "hybrik_mix.py"]

model = dict(
    init_cfg=dict(
        type="StageOne",
        checkpoint="work_dirs/feater_hrnet-w32-s3_8xb64-210e_coco-256x192/epoch_210.pth",
    ),
    head=dict(
        type="FeatERMeshHead",
        reconstruction=dict(
            type="MapReconstruction",
            blocks=dict(type="FeatER", num_maps=32, map_size=(64, 64)),
            mask_ratio=0.3,
        ),
        lifting=dict(type="VolumeLifting", in_channels=32, map_size=(64, 64)),
        mesh=dict(type="HybrIKMesh", body="data/smpl"),
        # Without stage one, the joint loss alone leaves some joints in a wrong cell for good.
        loss=dict(type="MeshLoss", scratch_weights=dict(volumes=3.0)),
    ),
)

# The released schedule. Its rate drops only if max_epochs is raised, as in the authors' demo (200).
train_cfg = dict(_delete_=True, type="ResumableEpochLoop", max_epochs=60, val_interval=5)
param_scheduler = [dict(type="MultiStepLR", milestones=[90, 120])]
default_hooks = dict(checkpoint=dict(interval=1, max_keep_ckpts=5))
