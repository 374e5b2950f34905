"""FeatER (Zheng et al., CVPR 2023): feature maps attend to one another, row by row and column by
column, without being flattened.

Inside, maps are laid out (B, H, W, n). Then the attention reads its queries, keys and values where
they were written, with no transposed copy.
"""

from typing import TYPE_CHECKING, Any, Literal

import torch
import torch.nn.functional as F
from mmpose.registry import MODELS
from torch import Tensor, nn

from feater_mm import kernels
from feater_mm.models.necks.base import MapNeck, stretch, stretch_maps
from feater_mm.models.pointwise import Pointwise
from feater_mm.models.recompute import recomputed

if TYPE_CHECKING:
    from feater_mm.kernels.feater_block import Settings


class MapNorm(nn.Module):
    """A layer norm over each map, with one (H, W) scale and bias shared by all maps."""

    def __init__(self, height: int, width: int, eps: float) -> None:
        super().__init__()
        self.eps = eps
        self.weight = nn.Parameter(torch.ones(height, width))
        self.bias = nn.Parameter(torch.zeros(height, width))

    def forward(self, maps: Tensor) -> Tensor:
        centred = maps - maps.mean((1, 2), keepdim=True)
        scale = (centred.square().mean((1, 2), keepdim=True) + self.eps).rsqrt()
        return torch.addcmul(self.bias[..., None], centred * scale, self.weight[..., None])


class LineAttention(nn.Module):
    """For each line of ``length`` values and each head, the n maps attend to one another."""

    def __init__(self, length: int, heads: int, scale_by: Literal["line", "head"]) -> None:
        super().__init__()
        if length % heads:
            raise ValueError(f"{heads} heads cannot share a map side of {length}")
        self.heads = heads
        self.scale = {"line": length, "head": length // heads}[scale_by] ** -0.5
        self.qkv = nn.Linear(length, 3 * length)

    @torch.no_grad()
    def init_mimetic(self) -> None:
        """Equal queries and keys, so that each map starts by attending to itself and its like."""
        query, key, value = self.qkv.weight.chunk(3)
        key.copy_(nn.init.orthogonal_(query))
        nn.init.eye_(value)

    def forward(self, maps: Tensor) -> Tensor:
        """Mix maps (B, lines, length, n)."""
        length, count = maps.shape[2:]
        lines = maps.reshape(-1, length, count)
        to_query, to_key, to_value = self.qkv.weight.chunk(3)
        # The softmax cancels the keys' bias, and its weights sum to 1, so the values' can wait.
        query_bias, _, value_bias = self.qkv.bias[:, None].chunk(3)
        stacked = lines.shape[0], -1, -1
        query, key, value = (
            part.view(-1, length // self.heads, count)
            for part in (
                torch.baddbmm(
                    query_bias * self.scale, (to_query * self.scale).expand(stacked), lines
                ),
                to_key.expand(stacked) @ lines,
                to_value.expand(stacked) @ lines,
            )
        )
        # Keys run down the rows, so that both products and the softmax vectorise along n.
        mixed = (value @ (key.mT @ query).softmax(1)).view(maps.shape)
        return mixed + value_bias.to(mixed.dtype)


class FeatERBlock(nn.Module):
    """Width and height attention, then a feed-forward layer across the maps."""

    def __init__(
        self,
        num_maps: int,
        map_size: tuple[int, int],
        num_heads: int,
        ffn_ratio: int,
        scale_by: Literal["line", "head"],
        drop_path: float,
        eps: float,
        recompute: bool = False,
    ) -> None:
        super().__init__()
        width, height = map_size
        self.norm1 = MapNorm(height, width, eps)
        self.width_attention = LineAttention(width, num_heads, scale_by)
        self.height_attention = LineAttention(height, num_heads, scale_by)
        self.proj = nn.Linear(num_maps, num_maps)
        self.norm2 = MapNorm(height, width, eps)
        self.expand = Pointwise(num_maps, ffn_ratio * num_maps)
        self.reduce = Pointwise(ffn_ratio * num_maps, num_maps)
        self.drop_path, self.recompute = drop_path, recompute

    def forward(self, maps: Tensor) -> Tensor:
        kept = F.dropout(torch.ones_like(maps[:, :2, 0, 0]), self.drop_path, self.training)
        return self.refine(maps, kept)

    def refine(self, maps: Tensor, kept: Tensor) -> Tensor:
        """``formula``, as a fused kernel on CPUs."""
        if kernels.usable(maps, maps.shape[3]):
            from feater_mm.kernels.feater_block import feater_block  # a slow import

            return feater_block(maps, kept, self.kernel_settings(), self.kernel_parameters())
        if self.recompute:
            return recomputed(self.formula, maps, kept, parameters=self.parameters())
        return self.formula(maps, kept)

    def kernel_settings(self) -> Settings:
        """What the fused kernel needs besides the parameters."""
        from feater_mm.kernels.feater_block import Settings

        across, down = self.width_attention, self.height_attention
        return Settings(across.heads, (across.scale, down.scale), self.norm1.eps)

    def kernel_parameters(self) -> list[Tensor]:
        """``parameters()``, without its slow search."""
        attention = self.norm1, self.width_attention.qkv, self.height_attention.qkv, self.proj
        layers = *attention, self.norm2, self.expand, self.reduce
        return [part for layer in layers for part in (layer.weight, layer.bias)]

    def formula(self, maps: Tensor, kept: Tensor) -> Tensor:
        """The block in plain operators. ``kept`` (B, 2) is each residual branch's DropPath mask."""
        kept = kept[:, :, None, None, None]
        normed = self.norm1(maps)
        along_rows = self.width_attention(normed)
        along_columns = self.height_attention(normed.transpose(1, 2)).transpose(1, 2)
        mixed = along_rows + along_columns
        maps = torch.addcmul(maps, kept[:, 0], self.proj(mixed))
        return torch.addcmul(maps, kept[:, 1], self.reduce(F.gelu(self.expand(self.norm2(maps)))))


@MODELS.register_module()
class FeatER(MapNeck):
    """A stack of FeatER blocks. The defaults are the paper's; ``MapNeck`` has the other arguments.

    Args:
        scale_by: Whether attention is scaled by the length of a ``"line"``, as in the paper, or
            of one ``"head"``'s share of it, as in the released network.
        drop_path: Stochastic depth of the last block; it rises linearly from 0.
        frozen: Training leaves it alone.
        recompute: In training, compute each block again in the backward pass instead of keeping
            its attention, which would be most of the memory. The CPU's kernels always do.
        mimetic: Start the attention sharp (Trockman and Kolter, ICML 2023). From the paper's small
            random weights it is uniform, and stays so in a short run.
    """

    def __init__(
        self,
        num_maps: int,
        map_size: tuple[int, int],
        num_blocks: int = 8,
        num_heads: int = 8,
        ffn_ratio: int = 2,
        scale_by: Literal["line", "head"] = "line",
        drop_path: float = 0.2,
        eps: float = 1e-5,
        frozen: bool = False,
        recompute: bool = True,
        mimetic: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_maps, map_size, **kwargs)
        width, height = map_size
        self.pos_embed = nn.Parameter(0.02 * torch.randn(1, num_maps, height, width))
        rates = [drop_path * index / max(num_blocks - 1, 1) for index in range(num_blocks)]
        self.blocks = nn.Sequential(
            *(
                FeatERBlock(
                    num_maps, map_size, num_heads, ffn_ratio, scale_by, rate, eps, recompute
                )
                for rate in rates
            )
        )
        self.norm = MapNorm(height, width, eps)
        for layer in self.blocks.modules():
            if isinstance(layer, nn.Linear):
                nn.init.trunc_normal_(layer.weight, std=0.02)
                nn.init.zeros_(layer.bias)
        for layer in self.blocks.modules():
            if mimetic and isinstance(layer, LineAttention):
                layer.init_mimetic()
        self.requires_grad_(not frozen)

    def refine(self, maps: Tensor) -> Tensor:
        # Through three axes: with four, OpenVINO keeps a convolution's layout through the blocks.
        size = self.map_size[::-1]
        maps = (maps + self.pos_embed).flatten(2).mT.reshape(-1, *size, self.num_maps).contiguous()
        # This is cheap to compute again, and so always is.
        maps = recomputed(
            self._finish, self._through_blocks(maps), parameters=self.norm.parameters()
        )
        return maps.flatten(1, 2).mT.reshape(-1, self.num_maps, *size)

    def _through_blocks(self, maps: Tensor) -> Tensor:
        fused = kernels.usable(maps, self.num_maps)
        if not fused or self.training or torch.is_grad_enabled() or not self.blocks:
            return self.blocks(maps)
        from feater_mm.kernels.feater_block import feater_stack  # a slow import

        blocks: list[Any] = list(self.blocks)
        parameters = [block.kernel_parameters() for block in blocks]
        return feater_stack(maps, blocks[0].kernel_settings(), parameters)

    def _finish(self, maps: Tensor) -> Tensor:
        return self.norm(F.gelu(maps))

    def resized(self, name: str, value: Tensor, old_size: tuple[int, int]) -> Tensor:
        if name == "pos_embed" or "norm" in name:
            return stretch_maps(value, self.map_size)
        if "qkv" not in name:
            return value
        axis = int("height" in name)
        old, new = old_size[axis], self.map_size[axis]
        # Shrink the new line to the old length, apply the old layer, and stretch its output.
        value = stretch(old, new) @ value.view(3, old, -1)
        if name.endswith("weight"):
            return (value @ stretch(new, old)).flatten(0, 1)
        return value.flatten()
