"""Make every MMEngine script refuse weights that do not fit a model with parts of ours."""

from typing import Any

from mmengine.runner import checkpoint as stock
from torch import nn

from feater_mm.weights.fit import load_strictly

_stock_load = stock.load_state_dict


def _load_state_dict(module: nn.Module, state_dict: Any, *args: Any, **kwargs: Any) -> None:
    if not any(_is_ours(part) for part in module.modules()):
        return _stock_load(module, state_dict, *args, **kwargs)
    # A part that is cut from a larger network takes that network's weights.
    load_strictly(module, state_dict, allow_unexpected=getattr(module, "is_truncated", False))


def _is_ours(part: nn.Module) -> bool:
    return any(kind.__module__.startswith("feater_mm.") for kind in type(part).__mro__)


def install() -> None:
    """This function is behind the runner, both inference APIs and ``Pretrained``."""
    stock.load_state_dict = _load_state_dict
