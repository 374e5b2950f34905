"""Training that resumes exactly: every random choice follows from the seed and the step."""

from feater_mm.engine.guards import FiniteCheckpointHook, LabelCheckHook
from feater_mm.engine.initial_weights import InitialWeightsHook
from feater_mm.engine.loops import ResumableEpochLoop, ResumableIterLoop
from feater_mm.engine.optimiser import MergedGroupsConstructor
from feater_mm.engine.pictures import MeshPoseVisualizer, PredictionPicturesHook
from feater_mm.engine.precision import Bfloat16OptimWrapper
from feater_mm.engine.pseudo_labels import PseudoLabelHook
from feater_mm.engine.sampler import MixtureSampler
from feater_mm.engine.seeding import StepSeedHook
from feater_mm.engine.stacked import StackedIterLoop

__all__ = [
    "Bfloat16OptimWrapper",
    "FiniteCheckpointHook",
    "InitialWeightsHook",
    "LabelCheckHook",
    "MergedGroupsConstructor",
    "MeshPoseVisualizer",
    "MixtureSampler",
    "PredictionPicturesHook",
    "PseudoLabelHook",
    "ResumableEpochLoop",
    "ResumableIterLoop",
    "StackedIterLoop",
    "StepSeedHook",
]
