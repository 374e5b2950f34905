"""What the FeatER and vanilla necks share."""

import torch
import torch.nn.functional as F
from mmengine.model import BaseModule
from mmpose.registry import MODELS
from torch import Tensor, nn

from feater_mm.errors import InputError


class MapNeck(BaseModule):
    """Refines ``num_maps`` maps of ``map_size``, (width, height), to which its weights are tied.

    Args:
        in_channels: If given, a 1x1 convolution first makes the maps from any backbone's output,
            spreading each of its cells over ``upscale`` x ``upscale``.
        reconstruction: A reconstruction module after the blocks, the paper's "2D part". The neck
            then returns the maps before and after it.
    """

    def __init__(
        self,
        num_maps: int,
        map_size: tuple[int, int],
        in_channels: int | None = None,
        upscale: int = 1,
        reconstruction: dict | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.num_maps, self.map_size = num_maps, map_size
        self.in_shape: tuple[float, ...] = (num_maps, map_size[1], map_size[0])
        self.stem: nn.Module = nn.Identity()
        if in_channels:
            self.in_shape = (in_channels, map_size[1] / upscale, map_size[0] / upscale)
            spread = nn.Conv2d(in_channels, num_maps * upscale**2, 1)
            self.stem = nn.Sequential(spread, nn.PixelShuffle(upscale))
        self.reconstruction = MODELS.build(reconstruction) if reconstruction else None

    def forward(self, feats: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        if not torch.jit.is_tracing() and feats[-1].shape[1:] != self.in_shape:
            raise InputError(self._mismatch(*feats[-1].shape[1:]))
        maps = self.refine(self.stem(feats[-1]))
        return (maps, self.reconstruction(maps)) if self.reconstruction else (maps,)

    def _mismatch(self, channels: int, height: int, width: int) -> str:
        upscale = self.map_size[0] // width
        remedy = f"Set model.neck.in_channels={channels} model.neck.upscale={upscale}."
        if (upscale * width, upscale * height) != tuple(self.map_size):
            remedy = f"Its map_size, {self.map_size}, must be a multiple of {(width, height)}."
        expected = " x ".join(f"{size:g}" for size in self.in_shape)
        return f"The neck takes maps of {expected}, not {channels} x {height} x {width}. {remedy}"

    def refine(self, maps: Tensor) -> Tensor:
        """Run the blocks on maps (B, n, H, W)."""
        raise NotImplementedError

    def resized(self, name: str, value: Tensor, old_size: tuple[int, int]) -> Tensor:
        """The weight ``name``, trained on maps of ``old_size``, adapted to this neck's."""
        raise NotImplementedError


def neck_reconstruction_error(feats: tuple[Tensor, ...]) -> Tensor:
    """The mean squared error of a neck's reconstruction module."""
    if len(feats) != 2:
        raise ValueError("A loss term needs the neck to have a reconstruction module")
    return F.mse_loss(feats[1].float(), feats[0].float())


def stretch(old: int, new: int) -> Tensor:
    """The (new, old) matrix that resamples a line."""
    return F.interpolate(torch.eye(old)[None], new, mode="linear")[0].T


def stretch_maps(maps: Tensor, size: tuple[int, int]) -> Tensor:
    """Resample maps (..., H, W) to ``size``, (width, height)."""
    return stretch(maps.shape[-2], size[1]) @ maps @ stretch(maps.shape[-1], size[0]).T
