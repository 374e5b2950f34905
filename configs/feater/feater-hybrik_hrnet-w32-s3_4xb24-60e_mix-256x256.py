# feater-mesh: the paper's 3D model and losses (Table 2, with 3DPW).
# The paper gives no schedule, so this follows the released one.
_base_ = ["../_base_/feater_mesh.py"]

model = dict(
    head=dict(
        loss=dict(
            # Equation 16, with joints in heatmap cells. The camera term is the release's.
            weights=dict(
                uvd=64.0, betas=0.01, rotations=0.01, reconstruction_mse=0.005, camera=1.0
            ),
            late_weights=dict(camera=0.1),
            late_epoch=41,
        )
    )
)
train_dataloader = dict(batch_size=24)
optim_wrapper = dict(optimizer=dict(type="Adam", lr=2e-4))
auto_scale_lr = dict(base_batch_size=96)
