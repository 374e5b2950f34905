# MMDetection's DETR, shaped for the weights detr://facebook/detr-resnet-50. A person is class 1.
_base_ = ["mmdet::detr/detr_r50_8xb2-150e_coco.py"]

custom_imports = dict(imports=["feater_mm.plugin"])  # for detr://
model = dict(bbox_head=dict(num_classes=91))
person_cfg = dict(
    weights="detr://facebook/detr-resnet-50",
    safetensors_scheme="detr://",  # Such a file has Hugging Face's keys.
    threshold=0.88,
    dtypes=["int8", "bfloat16"],  # the reduced types whose recall was measured
)
backend_cfg = dict(compile_through="head")

# Sizes by measured recall: see docs/speed.md. In a video, tracking carries people between runs.
test_dataloader = dict(
    dataset=dict(
        pipeline=[
            dict(type="LoadImageFromFile"),
            dict(type="Resize", scale=(960, 576), keep_ratio=True),
            dict(type="PackDetInputs"),
        ]
    )
)
video_scale = (800, 480)
