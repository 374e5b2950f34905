# The parts that the paper's 2D and 3D models share, and the authors' released network.
_base_ = ["estimator.py"]

coco_hrnet = (
    "https://download.openmmlab.com/mmpose/v1/body_2d_keypoint/topdown_heatmap/coco/"
    "td-hm_hrnet-w32_8xb64-210e_coco-256x192-81c58e40_20220909.pth"
)
model = dict(
    backbone=dict(
        type="HRNetStage3",
        extra=dict(
            stage1=dict(
                num_modules=1,
                num_branches=1,
                block="BOTTLENECK",
                num_blocks=(4,),
                num_channels=(64,),
            ),
            stage2=dict(
                num_modules=1,
                num_branches=2,
                block="BASIC",
                num_blocks=(4, 4),
                num_channels=(32, 64),
            ),
            stage3=dict(
                num_modules=4,
                num_branches=3,
                block="BASIC",
                num_blocks=(4, 4, 4),
                num_channels=(32, 64, 128),
            ),
        ),
        # The paper starts from HRNet as trained on COCO, not on ImageNet.
        init_cfg=dict(type="Pretrained", checkpoint=coco_hrnet, prefix="backbone."),
    ),
    neck=dict(type="FeatER", num_maps=32, map_size=(64, 64)),
    test_cfg=dict(flip_test=True),
)

# The blocks are faster as fused kernels than in a graph, and ONNX Runtime gains nothing on HRNet.
backend_cfg = dict(compile_through="backbone", engines=["openvino", "torch"])
