"""MMPose's ``MMPoseInferencer``, with a person detector.

python examples/mmpose_inferencer.py photo.jpg OUT_DIR
"""

import sys

import feater_mm.plugin  # noqa: F401  (before MMPose, which else needs the compiled mmcv)

# isort: split
from mmpose.apis import MMPoseInferencer

from feater_mm.inference.detector import CONFIGS
from feater_mm.zoo import find_model

photo, out_dir = sys.argv[1:]
inferencer = MMPoseInferencer(
    pose2d=str(find_model("feater-open").config),
    pose2d_weights="feater://feater-open",
    # DETR, as in `feater infer`. Without these three, MMPose downloads its own RTMDet.
    det_model=str(CONFIGS["detr"]),
    det_weights="detr://facebook/detr-resnet-50",
    det_cat_ids=1,
)
for result in inferencer(photo, bbox_thr=0.9, out_dir=out_dir):
    for person in result["predictions"][0]:
        print("nose:", *(round(value, 1) for value in person["keypoints"][0]))
        print("mesh:", len(person["vertices"]), "vertices,", len(person["rotations"]), "rotations")
