"""Importing this module adds everything to MMPose's registries. Configs name it."""

from feater_mm.compat import noise

with noise.silenced():
    from feater_mm import datasets, engine, evaluation, models
    from feater_mm.compat import (
        checkpoints,
        circles,
        config_paths,
        distributed,
        predictions,
        strict_loading,
    )
    from feater_mm.weights import sources

__all__ = ["datasets", "engine", "evaluation", "models"]

for workaround in (
    checkpoints,
    circles,
    config_paths,
    distributed,
    predictions,
    sources,
    strict_loading,
):
    workaround.install()
noise.install_for_logs()
