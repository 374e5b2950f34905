"""Build a model from a config, with weights that fit it exactly."""

import logging
import warnings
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


def choose_device(device: str | None) -> torch.device:
    """The named device, or else a GPU if there is one that this build of torch can use."""
    name = device or ("cuda" if torch.cuda.is_available() else "cpu")
    try:
        probe = torch.ones(1, device=name)
        (probe + 1).item()  # An unsupported card allocates memory, but runs no kernel.
    except (RuntimeError, AssertionError, ImportError) as error:
        message = f"Device {name} is not usable: {str(error).strip().splitlines()[0]}"
        if device:
            raise InputError(message) from error
        warnings.warn(f"{message}. Using the CPU.", stacklevel=2)
        return torch.device("cpu")
    return probe.device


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
