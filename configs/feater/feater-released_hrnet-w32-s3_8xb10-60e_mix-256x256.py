# feater-released: the authors' released network, preprocessing and recipe.
_base_ = ["../_base_/feater_mesh.py"]

model = dict(
    # Not ImageNet's usual values, and in RGB order.
    data_preprocessor=dict(
        mean=[255 * value for value in (0.406, 0.457, 0.480)],
        std=[255 * value for value in (0.225, 0.224, 0.229)],
    ),
    # feater-coco's neck is narrower, so only HRNet's COCO weights are used. The config named
    # feater-released-pretrained starts from the authors' own 2D model, as they do.
    init_cfg=None,
    neck=dict(ffn_ratio=8, scale_by="head"),
    head=dict(
        reconstruction=dict(blocks=dict(ffn_ratio=4, scale_by="head"), masking="dropout"),
        loss=dict(
            weights=dict(
                uvd=64.0, betas=1.0, rotations=0.01, twists=0.01, camera=1.0, reconstruction_l1=2.0
            ),
            late_weights=dict(joints=64.0, camera=0.1),
            late_epoch=41,
        ),
    ),
)
train_dataloader = dict(batch_size=10)
optim_wrapper = dict(optimizer=dict(type="Adam", lr=5e-4))
auto_scale_lr = dict(base_batch_size=80)
