"""What the FeatER and vanilla necks share."""

import torch
import torch.nn.functional as F
from mmengine.model import BaseModule
from mmpose.registry import MODELS
from torch import Tensor, nn

from feater_mm.weights.fit import StrictLoading


class MapNeck(StrictLoading, BaseModule):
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
        self.stem: nn.Module = nn.Identity()
        if in_channels:
            spread = nn.Conv2d(in_channels, num_maps * upscale**2, 1)
            self.stem = nn.Sequential(spread, nn.PixelShuffle(upscale))
        self.reconstruction = MODELS.build(reconstruction) if reconstruction else None

    def forward(self, feats: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        maps = self.stem(feats[-1])
        given, built = tuple(maps.shape[1:]), (self.num_maps, *self.map_size[::-1])
        if given != built:
            raise ValueError(f"The neck was built for maps of (n, H, W) = {built}, not {given}")
        maps = self.refine(maps)
        return (maps, self.reconstruction(maps)) if self.reconstruction else (maps,)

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
