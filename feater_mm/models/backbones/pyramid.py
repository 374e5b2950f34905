"""A small CNN's levels, fused from the coarsest down into maps that are fine enough for pose."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmpose.registry import MODELS
from torch import Tensor, nn

from feater_mm.models.backbones.timm_backbone import TimmBackbone
from feater_mm.models.depthwise import quicken_depthwise_layers


@MODELS.register_module()
class TimmPyramid(TimmBackbone):
    """A top-down feature pyramid on a timm CNN's last levels. It returns the finest.

    Args:
        widths: The channels of each fused level, from the coarsest.
        depths: The inverted bottlenecks, with 5x5 depthwise kernels, that refine each.
    """

    def __init__(
        self, model_name: str, widths: Sequence[int], depths: Sequence[int], **kwargs: Any
    ) -> None:
        from timm.models._efficientnet_blocks import InvertedResidual

        super().__init__(model_name, out_indices=tuple(range(-len(widths), 0)), **kwargs)
        channels = self.model.feature_info.channels()[::-1]  # type: ignore[union-attr, operator]
        self.lateral = nn.ModuleList(map(_projection, channels, widths, strict=True))
        self.narrow = nn.ModuleList(map(_projection, widths, widths[1:], strict=False))
        self.refine = nn.ModuleList(
            nn.Sequential(*(InvertedResidual(width, width, 5, exp_ratio=3) for _ in range(depth)))
            for width, depth in zip(widths, depths, strict=True)
        )
        for block in self.refine.modules():
            if isinstance(block, InvertedResidual):
                nn.init.zeros_(block.bn3.weight)  # Each starts as the identity.
        quicken_depthwise_layers(self.refine)

    def forward(self, crops: Tensor) -> tuple[Tensor]:
        levels = self.model(crops.contiguous(memory_format=torch.channels_last))[::-1]
        maps = self.refine[0](self.lateral[0](levels[0]))
        for index, level in enumerate(levels[1:], 1):
            above = F.interpolate(self.narrow[index - 1](maps), scale_factor=2, mode="bilinear")
            maps = self.refine[index](self.lateral[index](level) + above)
        return (maps,)


def _projection(in_channels: int, out_channels: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, 1, bias=False), nn.BatchNorm2d(out_channels)
    )
