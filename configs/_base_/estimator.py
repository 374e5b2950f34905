# MMPose's stock top-down estimator, on crops normalised as ImageNet's are.
model = dict(
    type="TopdownPoseEstimator",
    data_preprocessor=dict(
        type="PoseDataPreprocessor",
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        bgr_to_rgb=True,
    ),
)

# MMPoseInferencer chooses its person detector by these.
data_mode = "topdown"
dataset_type = "CocoDataset"
