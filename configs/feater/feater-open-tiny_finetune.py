# feater-open-tiny, fine-tuned as feater-open is. See docs/training.md.
_base_ = ["feater-open_finetune.py"]

model = dict(
    init_cfg=dict(checkpoint="feater://feater-open-tiny"),
    backbone=dict(
        _delete_=True,
        type="TimmPyramid",
        model_name="mobilenetv4_conv_small.e2400_r224_in1k",
        widths=(224, 128, 64),
        depths=(3, 4, 2),
        pretrained=False,
    ),
    neck=dict(in_channels=64, upscale=1, num_heads=1),
    head=dict(reconstruction=dict(blocks=dict(num_heads=1))),
)
for step in (*_base_.train_dataloader.dataset.pipeline, *_base_.test_dataloader.dataset.pipeline):
    if step.type == "SmoothAffine":
        step.input_size = (224, 224)
    elif step.type == "ShadeOutsideBox":
        step.blank_patches = 16
