"""What ``backend="auto"`` and ``precision="auto"`` mean on this machine, for these weights."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from feater_mm.backends import BACKENDS, PRECISIONS
from feater_mm.backends.cache import cached
from feater_mm.backends.stages import (
    MANY_BLOCKS,
    Backend,
    accelerate,
    count_blocks,
    installed,
    reduced_backend,
    restore,
)
from feater_mm.errors import InputError

MAX_SHIFT = 0.005
"""Metres by which reduced precision may move the vertices, on average, for ``auto`` to use it."""


def check_options(backend: str, precision: str) -> None:
    """Refuse a name that does not exist."""
    for name, choices in ((backend, BACKENDS), (precision, PRECISIONS)):
        if name not in ("auto", *choices):
            raise InputError(f"Expected auto, {' or '.join(choices)}, but got {name!r}.")


def _fastest_first(model: Any, backend: str, device: torch.device) -> list[str]:
    if backend not in ("auto", "torch") and device.type != "cpu":
        raise InputError(f"The backend {backend} runs on the CPU, not on {device}.")
    if backend != "auto":
        return [backend]
    blocks = count_blocks(model)
    if device.type != "cpu" or not blocks:  # Other people's heads and necks may not trace.
        return ["torch"]
    names = ("openvino", "torch") if blocks >= MANY_BLOCKS else BACKENDS[::-1]
    return [name for name in names if installed(name)]


def choose_backend(
    model: Any, backend: str, precision: str, person: Tensor, folder: Callable[[], Path]
) -> Backend:
    """Accelerate a pose estimator, and say how.

    Args:
        person: Two or more normalised crops of a person.
        folder: Gives the model's cache folder.
    """
    names = _fastest_first(model, backend, person.device)
    chosen = Backend(names[0])
    if precision == "reduced" or (precision == "auto" and hasattr(model.head, "solve")):
        reduced = next(filter(None, (reduced_backend(name, person.device) for name in names)), None)
        if reduced and (precision == "reduced" or _is_close(model, reduced, person, folder())):
            chosen = reduced
    accelerate(model, chosen, person[:2], folder)
    return chosen


def _is_close(model: Any, backend: Backend, crops: Tensor, folder: Path) -> bool:
    note = folder / f"shift-{crops.device.type}-{'-'.join(backend)}.txt"
    cached(note, lambda: str(_shift(model, backend, crops, folder)).encode())
    return float(note.read_text()) < MAX_SHIFT


def _shift(model: Any, backend: Backend, crops: Tensor, folder: Path) -> float:
    restore(model)
    exact = model(crops, None, mode="tensor").vertices
    accelerate(model, backend, crops[:2], lambda: folder)
    moved = model(crops, None, mode="tensor").vertices - exact
    return float(moved.norm(dim=-1).mean())
