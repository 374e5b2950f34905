# feater-open in 3D: held-out synthetic people, and the eight real frames in MMPose's tests/data.
_base_ = ["../feater-open_dinov2-s_2xb20-16k_everyday-196x196.py"]

real = dict(type="MeshDataset", test_mode=True, benchmark="real")
test_dataloader = dict(
    dataset=dict(
        _delete_=True,
        type="MixedDataset",
        datasets=[
            dict(
                type="MeshDataset",
                data_root="data/synthetic/val",
                ann_file="annotations.npz",
                benchmark="synthetic",
            ),
            dict(**real, data_root="data/mmpose_samples/h36m", ann_file="test_h36m_body3d.npz"),
            dict(
                **real, data_root="data/mmpose_samples/mpi_inf_3dhp", ann_file="test_3dhp_train.npz"
            ),
            dict(
                **real, data_root="data/mmpose_samples/mpi_inf_3dhp", ann_file="test_3dhp_test.npz"
            ),
        ],
        pipeline=_base_.test_dataloader.dataset.pipeline,
    )
)
test_evaluator = dict(_delete_=True, type="MeshMetric", protocol="limbs", body="open")
