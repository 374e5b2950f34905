"""The paper's baseline: an ordinary transformer whose tokens are the flattened maps."""

from typing import Any

import torch
from mmpose.registry import MODELS
from torch import Tensor, nn

from feater_mm.models.necks.base import MapNeck, stretch_maps


@MODELS.register_module()
class VanillaTransformer(MapNeck):
    """Embeds each map in ``width`` numbers, runs the blocks, and expands it again."""

    def __init__(
        self,
        num_maps: int,
        map_size: tuple[int, int],
        width: int = 384,
        num_blocks: int = 8,
        num_heads: int = 8,
        ffn_ratio: int = 2,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_maps, map_size, **kwargs)
        cells = map_size[0] * map_size[1]
        self.embed = nn.Linear(cells, width)
        self.pos_embed = nn.Parameter(0.02 * torch.randn(num_maps, width))
        self.blocks = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(
                    width,
                    num_heads,
                    ffn_ratio * width,
                    0.0,
                    "gelu",
                    batch_first=True,
                    norm_first=True,
                )
                for _ in range(num_blocks)
            )
        )
        self.norm = nn.LayerNorm(width)
        self.expand = nn.Linear(width, cells)

    def refine(self, maps: Tensor) -> Tensor:
        tokens = self.blocks(self.embed(maps.flatten(2)) + self.pos_embed)
        return self.expand(self.norm(tokens)).view(maps.shape)

    def resized(self, name: str, value: Tensor, old_size: tuple[int, int]) -> Tensor:
        def over_cells(rows: Tensor) -> Tensor:
            return stretch_maps(rows.unflatten(-1, old_size[::-1]), self.map_size).flatten(-2)

        if name == "embed.weight":  # It sums over the cells, which are now more.
            return over_cells(value) * value.shape[1] / self.embed.in_features
        if name == "expand.weight":
            return over_cells(value.T).T
        return over_cells(value) if name == "expand.bias" else value
