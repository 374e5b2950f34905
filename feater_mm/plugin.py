"""Importing this module adds everything to MMPose's registries. Configs name it."""

from feater_mm import datasets, engine, evaluation, models
from feater_mm.compat import checkpoints, distributed, noise
from feater_mm.weights import sources

__all__ = ["datasets", "engine", "evaluation", "models"]

checkpoints.install()
distributed.install()
noise.install_for_logs()
sources.install()
