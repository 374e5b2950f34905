# The released recipe's data: HybrIK's annotation files, mixed and augmented as the authors do.
# A ratio of 0 leaves a dataset out, in training and in tests. The layout is in docs/datasets.md.
crop = dict(type="TopdownAffine", input_size=(256, 256))
load = dict(type="LoadImage")
occlude_crop = dict(type="RandomNoisePatch", max_area=0.3, max_ratio=2.0, square=True)
occlude_box = dict(type="RandomNoisePatch", max_area=0.7, max_ratio=1 / 0.3)

h36m = dict(
    type="MeshDataset", data_root="data/h36m", data_prefix=dict(img="images"), benchmark="h36m"
)
pw3d = dict(
    type="MeshDataset", data_root="data/pw3d", data_prefix=dict(img="imageFiles"), benchmark="3dpw"
)
hp3d = dict(type="MeshDataset", data_root="data/3dhp", benchmark="3dhp")

train_dataloader = dict(
    num_workers=4,
    sampler=dict(type="MixtureSampler", epoch_length=2),
    collate_fn=dict(type="packed_collate"),
    dataset=dict(
        type="MixedDataset",
        datasets=[
            dict(
                **h36m,
                ann_file="annotations/Sample_trainmin_train_Human36M_smpl_leaf_twist_protocol_2.json",
                derive=False,
                pipeline=[load, occlude_crop, dict(type="RandomFlip", prob=0.25)],
            ),
            dict(
                type="CocoDataset",
                data_root="data/coco",
                ann_file="annotations/person_keypoints_train2017.json",
                data_prefix=dict(img="train2017"),
                pipeline=[
                    load,
                    dict(type="KeypointsToPoints"),
                    occlude_box,
                    dict(type="RandomFlip"),
                ],
            ),
            dict(
                **hp3d,
                ann_file="annotation_mpi_inf_3dhp_train_v2.json",
                data_prefix=dict(img="mpi_inf_3dhp_train_set"),
                pipeline=[load, dict(type="RandomFlip")],
            ),
            dict(
                **pw3d,
                ann_file="json/3DPW_train_new.json",
                derive=False,  # The authors train no leaves or twists on it.
                pipeline=[load, occlude_crop, dict(type="RandomFlip", prob=0.25)],
            ),
        ],
        ratios=[0.3, 0.4, 0.1, 0.2],
        pipeline=[
            dict(type="GetBBoxCenterScale"),
            dict(type="ClippedNormalBBoxTransform"),
            crop,
            dict(type="RandomChannelGain"),
            dict(type="GenerateMeshTargets", drop_outside=True),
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
            dict(
                **h36m,
                ann_file="annotations/Sample_20_test_Human36M_smpl_protocol_2.json",
                test_mode=True,
            ),
            dict(**pw3d, ann_file="json/3DPW_test_new.json", test_mode=True),
            dict(
                **hp3d,
                ann_file="annotation_mpi_inf_3dhp_test.json",
                data_prefix=dict(img="mpi_inf_3dhp_test_set"),
                test_mode=True,
            ),
        ],
        ratios=[1, 1, 0],  # The paper has no table for MPI-INF-3DHP.
        pipeline=[load, dict(type="GetBBoxCenterScale"), crop, dict(type="PackPoseInputs")],
    ),
)
val_evaluator = test_evaluator = dict(type="MeshMetric", protocol="hybrik", body="data/smpl")
