"""The network's parts, registered in ``mmpose.registry.MODELS``."""

from feater_mm.models.backbones.dinov2 import DINOv2
from feater_mm.models.backbones.hrnet import HRNetStage3
from feater_mm.models.backbones.pyramid import TimmPyramid
from feater_mm.models.backbones.timm_backbone import TimmBackbone
from feater_mm.models.dcgnet.head import DCGNetHead
from feater_mm.models.dcgnet.network import DCGNet
from feater_mm.models.dcgnet.regressor import MeshRegressor
from feater_mm.models.heads.heatmap import FeatERHeatmapHead
from feater_mm.models.heads.hybrik import HybrIKMesh
from feater_mm.models.heads.landmarks import LandmarkHeatmaps, VisibilityHeatmaps
from feater_mm.models.heads.mesh_head import FeatERMeshHead
from feater_mm.models.heads.prior_lifting import PriorLifting
from feater_mm.models.heads.reconstruction import MapReconstruction
from feater_mm.models.heads.volume_lifting import VolumeLifting
from feater_mm.models.losses import MeshLoss
from feater_mm.models.necks.feater import FeatER
from feater_mm.models.necks.vanilla import VanillaTransformer
from feater_mm.models.stage_one import StageOne
from feater_mm.models.warm_start import WarmStart

__all__ = [
    "DCGNet",
    "DCGNetHead",
    "DINOv2",
    "FeatER",
    "FeatERHeatmapHead",
    "FeatERMeshHead",
    "HRNetStage3",
    "HybrIKMesh",
    "LandmarkHeatmaps",
    "MapReconstruction",
    "MeshLoss",
    "MeshRegressor",
    "PriorLifting",
    "StageOne",
    "TimmBackbone",
    "TimmPyramid",
    "VanillaTransformer",
    "VisibilityHeatmaps",
    "VolumeLifting",
    "WarmStart",
]
