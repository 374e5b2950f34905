"""Metrics, registered in ``mmpose.registry.METRICS``."""

from feater_mm.evaluation.limb_pck import LimbPCK
from feater_mm.evaluation.mesh_metric import MeshMetric

__all__ = ["LimbPCK", "MeshMetric"]
