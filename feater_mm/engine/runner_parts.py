"""Reach into MMEngine's runner."""

from typing import Any

from mmengine.model import is_model_wrapper
from mmengine.runner import Runner


def estimator_of(runner: Runner) -> Any:
    """The model, without its wrapper for distributed runs."""
    return runner.model.module if is_model_wrapper(runner.model) else runner.model
