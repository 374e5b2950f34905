"""Training that resumes exactly: every random choice follows from the seed and the step."""

from feater_mm.engine.guards import FiniteCheckpointHook, LabelCheckHook, WeightsFitHook
from feater_mm.engine.loops import ResumableEpochLoop, ResumableIterLoop
from feater_mm.engine.pictures import PredictionPicturesHook
from feater_mm.engine.precision import Bfloat16OptimWrapper
from feater_mm.engine.sampler import MixtureSampler
from feater_mm.engine.seeding import StepSeedHook

__all__ = [
    "Bfloat16OptimWrapper",
    "FiniteCheckpointHook",
    "LabelCheckHook",
    "MixtureSampler",
    "PredictionPicturesHook",
    "ResumableEpochLoop",
    "ResumableIterLoop",
    "StepSeedHook",
    "WeightsFitHook",
]
