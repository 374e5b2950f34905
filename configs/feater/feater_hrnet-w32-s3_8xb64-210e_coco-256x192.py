# feater-coco: the paper's 2D model (Tables 1 and 3), and stage one of its mesh model.
# The paper gives no schedule. This is MMPose's for HRNet: 210 epochs, tested on detected boxes.
_base_ = ["../_base_/runtime.py", "../_base_/feater_hrnet.py"]

codec = dict(type="MSRAHeatmap", input_size=(192, 256), heatmap_size=(48, 64), sigma=2)
model = dict(
    neck=dict(map_size=codec["heatmap_size"]),
    head=dict(
        type="FeatERHeatmapHead",
        in_channels=32,
        out_channels=17,
        loss=dict(type="KeypointMSELoss", use_target_weight=True),
        decoder=codec,
    ),
    test_cfg=dict(flip_mode="heatmap", shift_heatmap=True),
)

data_root = "data/coco/"
crop = dict(type="TopdownAffine", input_size=codec["input_size"])
train_pipeline = [
    dict(type="LoadImage"),
    dict(type="GetBBoxCenterScale"),
    dict(type="RandomFlip"),
    dict(type="RandomHalfBody"),
    dict(type="RandomBBoxTransform"),
    crop,
    dict(type="GenerateTarget", encoder=codec),
    dict(type="PackPoseInputs"),
]
val_pipeline = [
    dict(type="LoadImage"),
    dict(type="GetBBoxCenterScale"),
    crop,
    dict(type="PackPoseInputs"),
]
train_dataloader = dict(
    batch_size=64,
    num_workers=2,
    sampler=dict(type="MixtureSampler"),
    collate_fn=dict(type="packed_collate"),
    dataset=dict(
        type="CocoDataset",
        data_root=data_root,
        ann_file="annotations/person_keypoints_train2017.json",
        data_prefix=dict(img="train2017"),
        pipeline=train_pipeline,
    ),
)
val_dataloader = test_dataloader = dict(
    batch_size=32,
    num_workers=2,
    sampler=dict(type="DefaultSampler", shuffle=False, round_up=False),
    dataset=dict(
        type="CocoDataset",
        data_root=data_root,
        ann_file="annotations/person_keypoints_val2017.json",
        bbox_file="data/coco/person_detection_results/COCO_val2017_detections_AP_H_56_person.json",
        data_prefix=dict(img="val2017"),
        test_mode=True,
        pipeline=val_pipeline,
    ),
)
val_evaluator = test_evaluator = dict(
    type="CocoMetric", ann_file="data/coco/annotations/person_keypoints_val2017.json"
)

train_cfg = dict(_delete_=True, type="ResumableEpochLoop", max_epochs=210, val_interval=10)
optim_wrapper = dict(optimizer=dict(type="Adam", lr=5e-4))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.001, end=500, by_epoch=False),
    dict(type="MultiStepLR", milestones=[170, 200]),
]
auto_scale_lr = dict(base_batch_size=512)
default_hooks = dict(checkpoint=dict(save_best="coco/AP", rule="greater"))
