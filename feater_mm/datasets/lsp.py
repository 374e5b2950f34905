"""Leeds Sports Pose, in COCO's file format."""

from mmpose.datasets.datasets.base import BaseCocoStyleDataset
from mmpose.registry import DATASETS

from feater_mm.datasets.metainfo import metainfo_of

LSP_NAMES = (
    *("right_ankle", "right_knee", "right_hip", "left_hip", "left_knee", "left_ankle"),
    *("right_wrist", "right_elbow", "right_shoulder", "left_shoulder", "left_elbow", "left_wrist"),
    *("neck", "head_top"),
)


@DATASETS.register_module()
class LspDataset(BaseCocoStyleDataset):
    """Fourteen joints, with the person's own left and right."""

    METAINFO = metainfo_of("lsp", LSP_NAMES)
