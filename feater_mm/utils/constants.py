"""Constants that stay on a tensor's device.

``new_tensor``, and indexing with a list, copy from the host on every call, and a GPU then waits.
The tensors returned here are shared, and must not be changed in place.
"""

from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor


def constant(values: Sequence[float] | Tensor, like: Tensor) -> Tensor:
    """Numbers, or a module's own constant tensor, with the type and device of ``like``."""
    return _on_device(values if isinstance(values, Tensor) else tuple(values), like.dtype, like)


def take(values: Tensor, indices: Sequence[int], axis: int = 1) -> Tensor:
    """``values[:, indices]``, or the same along another axis."""
    return values.index_select(axis % values.ndim, _on_device(tuple(indices), torch.long, values))


def _on_device(values: tuple | Tensor, dtype: torch.dtype, like: Tensor) -> Tensor:
    if torch.jit.is_tracing() or type(like) is not Tensor:  # An exporter's tensors do not last.
        return torch.as_tensor(values, dtype=dtype, device=like.device)
    return _cached(values, dtype, like.device)


@cache
def _cached(values: tuple | Tensor, dtype: torch.dtype, device: torch.device) -> Tensor:
    with torch.inference_mode(False):  # Training may need it later.
        return torch.as_tensor(values, dtype=dtype, device=device)
