"""The feature-map reconstruction module: hide some maps in training, and restore them."""

from collections.abc import Callable
from typing import Literal

import torch
import torch.nn.functional as F
from mmpose.registry import MODELS
from torch import Tensor, nn


@MODELS.register_module()
class MapReconstruction(nn.Module):
    """Masks maps, in training only, and runs a stack of blocks on the result.

    Args:
        blocks: The config of a neck, such as ``FeatER``.
        masking: ``"exact"`` zeroes ``mask_ratio`` of each sample's maps, as in the paper.
            ``"dropout"`` drops each by chance and rescales the rest, as in the released network.
    """

    def __init__(
        self, blocks: dict, mask_ratio: float = 0.3, masking: Literal["exact", "dropout"] = "exact"
    ) -> None:
        super().__init__()
        self.blocks = MODELS.build(blocks)
        self.mask_ratio = mask_ratio
        self.mask = _MASKS[masking]

    def forward(self, maps: Tensor) -> Tensor:
        return self.blocks((self.mask(maps, self.mask_ratio) if self.training else maps,))[0]


def _mask_exactly(maps: Tensor, ratio: float) -> Tensor:
    order = torch.rand(maps.shape[:2], device=maps.device).argsort(1)
    return maps * (order >= round(ratio * maps.shape[1]))[..., None, None]


_MASKS: dict[str, Callable[[Tensor, float], Tensor]] = {
    "exact": _mask_exactly,
    "dropout": F.dropout2d,
}
