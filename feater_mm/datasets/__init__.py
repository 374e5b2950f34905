"""Datasets and transforms. Every source ends in one schema, described in ``docs/datasets.md``."""

from feater_mm.datasets.augmentation import (
    ClippedNormalBBoxTransform,
    LoosenBox,
    QuickBBoxTransform,
    RandomAnonymousFace,
    RandomChannelGain,
    RandomMotionBlur,
    RandomNoisePatch,
    RandomPoorPicture,
)
from feater_mm.datasets.clutter import (
    CoverLimb,
    RandomBystander,
    RandomCutOff,
    RandomOccluder,
    RandomUpright,
)
from feater_mm.datasets.coco_format import CocoFormatDataset
from feater_mm.datasets.collate import packed_collate
from feater_mm.datasets.lsp import LspDataset
from feater_mm.datasets.mesh import MeshDataset
from feater_mm.datasets.mixed import MixedDataset
from feater_mm.datasets.pseudo_labels import AddPseudoLabels
from feater_mm.datasets.transforms import (
    GenerateMeshTargets,
    HipsAsLabelled,
    KeypointsToPoints,
    PackMeshTargets,
    ShadeOutsideBox,
    SmoothAffine,
)

__all__ = [
    "AddPseudoLabels",
    "ClippedNormalBBoxTransform",
    "CocoFormatDataset",
    "CoverLimb",
    "GenerateMeshTargets",
    "HipsAsLabelled",
    "KeypointsToPoints",
    "LoosenBox",
    "LspDataset",
    "MeshDataset",
    "MixedDataset",
    "PackMeshTargets",
    "QuickBBoxTransform",
    "RandomAnonymousFace",
    "RandomBystander",
    "RandomChannelGain",
    "RandomCutOff",
    "RandomMotionBlur",
    "RandomNoisePatch",
    "RandomOccluder",
    "RandomPoorPicture",
    "RandomUpright",
    "ShadeOutsideBox",
    "SmoothAffine",
    "packed_collate",
]
