"""Strict loading of state dicts. MMEngine only warns of a mismatch, and leaves the rest random."""

from collections.abc import Mapping
from typing import Any

from torch import nn

from feater_mm.errors import InputError
from feater_mm.weights.files import WHERE_TO_GET_WEIGHTS

_NOT_WEIGHTS = ("data_preprocessor.", "ema_")  # what older OpenMMLab checkpoints carry besides


def load_strictly(
    module: nn.Module,
    state: Mapping[str, Any],
    advice: str = WHERE_TO_GET_WEIGHTS,
    allow_unexpected: bool = False,
) -> list[str]:
    """Load every weight of ``module`` from ``state``, or raise. Returns the keys left over.

    Keys are judged by loading, since OpenMMLab's modules rename older checkpoints' as they load.
    """
    mismatched = {
        key: f"{key} is {shape}, expected {tuple(value.shape)}"
        for key, value in module.state_dict().items()
        if key in state and (shape := _shape(state[key])) != value.shape
    }
    usable = {key: value for key, value in state.items() if key not in mismatched}
    try:
        missing, unexpected = module.load_state_dict(usable, strict=False)
    except RuntimeError as error:  # A renamed key has another shape.
        raise _misfit(str(error).splitlines()[-1].strip(" \t."), advice) from error
    unexpected = [key for key in unexpected if not key.startswith(_NOT_WEIGHTS)]
    faults = {
        "of another shape": list(mismatched.values()),
        "missing": [key for key in missing if key not in mismatched],
        "not in the model": [] if allow_unexpected else unexpected,
    }
    found = [f"{len(keys)} {fault} (first: {keys[0]})" for fault, keys in faults.items() if keys]
    if found:
        raise _misfit("; ".join(found), advice)
    return unexpected


def _shape(value: Any) -> tuple[int, ...] | None:
    return tuple(value.shape) if hasattr(value, "shape") else None


def _misfit(faults: str, advice: str) -> InputError:
    return InputError(f"The weights do not fit the config: {faults}. {advice}")
