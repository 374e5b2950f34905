"""Build a model from a config, with weights that fit it exactly."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch
from mmengine import Config, MMLogger
from mmengine.model import revert_sync_batchnorm
from mmengine.runner import CheckpointLoader
from torch import nn

import feater_mm.plugin  # noqa: F401
from feater_mm.compat import noise
from feater_mm.errors import InputError
from feater_mm.weights.files import state_dict_of
from feater_mm.weights.fit import load_strictly


def read_config(path: Path) -> Config:
    """A model's config. It is Python, and is run."""
    try:
        with noise.silenced():
            config = Config.fromfile(path)
        config.model.type, config.test_dataloader  # noqa: B018
    except Exception as error:  # It can fail in any way that Python can.
        raise InputError(f"{path}: not a usable model config ({error}).") from error
    return config


@contextmanager
def _quiet() -> Iterator[None]:
    logger = MMLogger.get_current_instance()
    levels = [handler.level for handler in logger.handlers]
    for handler in logger.handlers:
        handler.setLevel(logging.ERROR)
    try:
        yield
    finally:
        for handler, level in zip(logger.handlers, levels, strict=True):
            handler.setLevel(level)


class Weights(NamedTuple):
    """A checkpoint that has been read."""

    name: str
    state: dict[str, torch.Tensor]
    meta: dict[str, Any]


def read_weights(source: str | Path) -> Weights:
    """A file, an address, or a name such as ``feater://feater-open``."""
    with _quiet():
        checkpoint = CheckpointLoader.load_checkpoint(str(source), "cpu")
    return Weights(str(source), state_dict_of(checkpoint), checkpoint.get("meta", {}))


def load_weights(model: nn.Module, weights: Weights, advice: str) -> Any:
    """The model with these weights, in evaluation mode."""
    try:
        load_strictly(model, weights.state, advice)
    except InputError as error:
        raise InputError(f"{weights.name}: {error}") from error
    model = revert_sync_batchnorm(model)
    model.eval()
    return model
