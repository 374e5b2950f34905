"""The FeatER block's kernels as one PyTorch function, which keeps only its input for backward."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from feater_mm.kernels import LANES
from feater_mm.kernels.block_backward import through_attention, through_feed_forward
from feater_mm.kernels.block_forward import Layer, add_attention, add_feed_forward
from feater_mm.kernels.simd import torch_threads


class Settings(NamedTuple):
    """What a block has besides its weights."""

    heads: int
    scales: tuple[float, float]  # of the width's and the height's attention scores
    eps: float


def feater_block(
    maps: Tensor, kept: Tensor, settings: Settings, parameters: Sequence[Tensor]
) -> Tensor:
    """``FeatERBlock``'s formula on maps (B, H, W, n).

    Args:
        kept: (B, 2) the factors of the two residual branches.
        parameters: Weight and bias of the first norm, the two qkv layers, the projection, the
            second norm, and the two feed-forward layers.
    """
    return _Block.apply(maps.float(), kept.float(), settings, *parameters).to(maps.dtype)


def feater_stack(maps: Tensor, settings: Settings, blocks: Sequence[Sequence[Tensor]]) -> Tensor:
    """Several blocks in inference. One at a time, a sixth of their time would be Python's.

    Args:
        blocks: Each one's parameters.
    """
    kept = [(1.0, 1.0)] * len(maps)
    return _forward(maps.float(), kept, settings, list(map(_layers, blocks))).to(maps.dtype)


def _forward(
    maps: Tensor, kept: Sequence[Sequence[float]], settings: Settings, blocks: list[list[Layer]]
) -> Tensor:
    out = maps.clone(memory_format=torch.contiguous_format)
    with torch_threads() as threads:
        planes, narrow, scores, hidden = _workspace(maps, threads, len(blocks[0][-1][0]))
        for sample, (first, second) in zip(out.numpy(), kept, strict=True):
            for layers in blocks:
                add_attention(sample, first, *layers[:4], *settings, planes, narrow, scores)
                add_feed_forward(
                    sample, second, *layers[4:], settings.eps, planes[2], narrow, hidden
                )
    return out


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.float().contiguous().numpy(force=True)


def _layers(parameters: Sequence[Tensor]) -> list[Layer]:
    arrays = list(map(_array, parameters))
    layers = list(zip(arrays[::2], arrays[1::2], strict=True))
    for index in (3, 5, 6):
        layers[index] = layers[index][0].T.copy(), layers[index][1][None]
    return layers


def _zeros(*shape: int) -> np.ndarray:
    return torch.zeros(shape).numpy()  # Unlike NumPy's, it is aligned for whole vectors.


def _empty(*shape: int) -> np.ndarray:
    return torch.empty(shape).numpy()


def _workspace(maps: Tensor, threads: int, hidden: int) -> tuple[np.ndarray, ...]:
    height, width, count = maps.shape[1:]
    return (
        _empty(3, height, width + 1, count)[:, :, :width],  # Odd strides spread over the cache.
        _empty(threads, 3 * max(height, width), count),
        _empty(threads, count, LANES),
        _empty(threads, width, hidden),
    )


def _whole_vectors(length: int) -> int:
    return -(-length // LANES) * LANES


class _Block(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: Tensor, kept: Tensor, settings: Settings, *weights: Tensor) -> Any:
        ctx.save_for_backward(maps, kept, *weights)
        ctx.settings = settings
        return _forward(maps, kept.tolist(), settings, [_layers(weights)])

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        maps, kept, *weights = ctx.saved_tensors
        settings, layers = ctx.settings, _layers(weights)
        proj, expand, reduce = (_array(weights[at]) for at in (6, 10, 12))
        d_maps = gradient.clone(memory_format=torch.contiguous_format)
        height, width, count = maps.shape[1:]
        with torch_threads() as threads:
            planes, narrow, scores, hidden = _workspace(maps, threads, len(expand))
            slopes, turned = (
                _empty(*hidden.shape),
                _zeros(threads, count, _whole_vectors(max(height, width))),
            )
            scratch = narrow, _empty(*narrow.shape), _empty(threads, 2 * count + 3, count), turned
            sums = [_zeros(threads, *w.shape[:-1], _whole_vectors(w.shape[-1])) for w in weights]
            d = list(zip(sums[::2], sums[1::2], strict=True))
            samples = _array(maps), d_maps.numpy(), kept.tolist()
            middle = _empty(height, width, count)
            for sample, d_sample, (first, second) in zip(*samples, strict=True):
                middle[:] = sample
                add_attention(middle, first, *layers[:4], *settings, planes, narrow, scores)
                through_feed_forward(
                    *(middle, d_sample, second, *layers[4:6], (expand, reduce), settings.eps),
                    *(*d[4:], planes[2], narrow, hidden, slopes),
                )
                through_attention(
                    *(sample, d_sample, first, *layers[:3], proj, *settings),
                    *(*d[:4], planes, middle, scratch),
                )
        d_weights = (
            torch.from_numpy(parts[..., : weight.shape[-1]].sum(0))
            for parts, weight in zip(sums, weights, strict=True)
        )
        return d_maps, None, None, *d_weights
