"""Refuse weights that do not fit. MMEngine only warns, and leaves the rest random."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from feater_mm.errors import InputError
from feater_mm.weights.files import WHERE_TO_GET_WEIGHTS

NOT_WEIGHTS = ("data_preprocessor.", "ema_")  # what older OpenMMLab checkpoints carry besides


def check_fit(
    module: nn.Module,
    state: Mapping[str, Any],
    prefix: str = "",
    spare_ok: bool = False,
    advice: str = WHERE_TO_GET_WEIGHTS,
) -> None:
    """Raise unless the entries of ``state`` below ``prefix`` are exactly the module's."""
    wanted = {key: tuple(value.shape) for key, value in module.state_dict(prefix=prefix).items()}
    given = {
        key: tuple(value.shape) if isinstance(value, Tensor) else None
        for key, value in state.items()
        if key.startswith(prefix) and not key.startswith(NOT_WEIGHTS)
    }
    faults = {
        "of another shape": [
            f"{key} is {given[key]}, expected {shape}"
            for key, shape in wanted.items()
            if given.get(key, shape) != shape
        ],
        # Older checkpoints lack this counter, which no forward pass reads.
        "missing": [key for key in wanted if key not in given and "num_batches_tracked" not in key],
        "not in the model": [] if spare_ok else [key for key in given if key not in wanted],
    }
    found = [f"{len(keys)} {fault} (first: {keys[0]})" for fault, keys in faults.items() if keys]
    if found:
        raise InputError(f"The weights do not fit the config: {'; '.join(found)}. {advice}")


class StrictLoading:
    """A mixin for model parts that load whole or not at all, whichever script loads them."""

    spare_weights_ok = False

    def _load_from_state_dict(self: Any, state_dict: Any, prefix: str, *args: Any) -> None:
        check_fit(self, state_dict, prefix, self.spare_weights_ok)
        super()._load_from_state_dict(state_dict, prefix, *args)  # type: ignore[misc]
