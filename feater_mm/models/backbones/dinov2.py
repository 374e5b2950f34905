"""DINOv2 as a source of feature maps."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.model import BaseModule
from mmpose.registry import MODELS
from torch import Tensor

from feater_mm import kernels
from feater_mm.models.pointwise import quicken_linear_layers
from feater_mm.weights.fit import load_strictly
from feater_mm.weights.hub import dinov2_state

_PATCH, _HEAD_WIDTH = 14, 64
_BLANK = 0.012  # in a normalised crop, less than one grey level from the mean colour
_ROW_STEP = 64  # oneDNN compiles a kernel for each new number of rows
_GRAPH_STEP = 8  # and an engine plans anew for each number of tokens


@MODELS.register_module()
class DINOv2(BaseModule):
    """Returns the patches' tokens as ``width`` maps. The defaults are DINOv2-small's.

    Args:
        input_size: The crop's (width, height), in multiples of 14.
        frozen_blocks: How many blocks, from the bottom, training leaves alone.
        pretrained: A Hugging Face repository or its ``.safetensors`` file, read when training
            starts.
        skip_blank: Leave out the patches that are wholly of the mean colour, as
            ``ShadeOutsideBox`` can make those far from the person. Their maps are zero.
        int8_training: Train the blocks' linear layers in int8, so that the weights learn to bear
            its rounding. On a CPU with VNNI a step is then faster, and a GPU simulates it.
        depth: How many of the pretrained blocks to keep, from the bottom.
    """

    def __init__(
        self,
        input_size: tuple[int, int],
        frozen_blocks: int = 0,
        drop_path: float = 0.0,
        pretrained: str | None = "facebook/dinov2-small",
        skip_blank: bool = False,
        int8_training: bool = False,
        width: int = 384,
        depth: int = 12,
        init_cfg: dict | None = None,
    ) -> None:
        # timm takes a second to import, which the HRNet models need not pay.
        from timm.models.vision_transformer import VisionTransformer

        super().__init__(init_cfg)
        self.pretrained, self.skip_blank = pretrained, skip_blank
        self.int8_training, self.width = int8_training, width
        self.vit: Any = VisionTransformer(
            img_size=(input_size[1], input_size[0]),
            patch_size=_PATCH,
            embed_dim=width,
            depth=depth,
            num_heads=width // _HEAD_WIDTH,
            init_values=1.0,
            num_classes=0,
            drop_path_rate=drop_path,
            weight_init="skip" if pretrained else "",
        )
        quicken_linear_layers(self.vit)
        if frozen_blocks:
            self.vit.requires_grad_(False)
            self.vit.blocks[frozen_blocks:].requires_grad_(True)
            self.vit.norm.requires_grad_(frozen_blocks < len(self.vit.blocks))

    def init_weights(self) -> None:
        from timm.layers import resample_abs_pos_embed

        if self.init_cfg:
            super().init_weights()
        elif self.pretrained:
            state = dinov2_state(self.pretrained, len(self.vit.blocks))
            grid = list(self.vit.patch_embed.grid_size)
            state["pos_embed"] = resample_abs_pos_embed(state["pos_embed"], grid)
            load_strictly(self.vit, state, f"Expected a DINOv2 of width {self.width}.")

    def forward(self, crops: Tensor) -> tuple[Tensor]:
        tokens = self.vit._pos_embed(self.vit.patch_embed(crops))
        if not self.skip_blank:
            tokens = self._encode(tokens, self._attention)
        else:
            shown = F.max_pool2d(crops.abs().amax(1, keepdim=True), _PATCH).flatten(1) > _BLANK
            kept = F.pad(shown.float(), (1, 0), value=1)  # with the class token
            if not crops.is_cpu:  # A GPU would have to wait for the count of those that are kept.
                tokens = self._encode_masked(tokens, kept)
            elif kernels.exporting():
                tokens = self._encode_gathered(tokens, kept)
            else:
                tokens = self._encode_packed(tokens, kept > 0)
        maps = tokens[:, 1:].reshape(-1, *self.vit.patch_embed.grid_size, self.width)
        return (maps.movedim(3, 1),)

    def _encode(self, tokens: Tensor, attention: Callable[[Tensor], Tensor]) -> Tensor:
        """timm's blocks on tokens (B, N, C), with ``attention`` from queries, keys and values."""
        linear: Callable[..., Tensor] = _linear
        if self.int8_training and self.training:
            from feater_mm.kernels import int8  # a slow import

            if tokens.is_cuda:
                linear = int8.simulated_linear
            elif kernels.fast_int8(tokens):
                linear = int8.linear
        for block in self.vit.blocks:
            mixed = linear(block.attn.proj, attention(linear(block.attn.qkv, block.norm1(tokens))))
            tokens = torch.addcmul(tokens, block.drop_path1(mixed), block.ls1.gamma)
            fed = linear(block.mlp.fc2, linear(block.mlp.fc1, block.norm2(tokens)), after_gelu=True)
            tokens = torch.addcmul(tokens, block.drop_path2(fed), block.ls2.gamma)
        return self.vit.norm(tokens)

    def _encode_masked(self, tokens: Tensor, kept: Tensor) -> Tensor:
        """The same, where only the ``kept`` (B, N) tokens are attended to. The others become 0."""
        masked = partial(self._attention, bias=1e4 * (kept[:, None, None] - 1))
        return self._encode(tokens, masked) * kept[..., None]

    def _encode_gathered(self, tokens: Tensor, kept: Tensor) -> Tensor:
        """The same for a graph, which leaves out as many tokens as every crop can spare."""
        total = self.vit.pos_embed.shape[1]
        count = ((kept.sum(1).max() / _GRAPH_STEP).ceil() * _GRAPH_STEP).clamp(max=total).long()
        kept, order = kept.topk(count, 1)  # type: ignore[arg-type]
        order = order[..., None].expand(-1, -1, self.width)
        encoded = self._encode_masked(tokens.gather(1, order), kept)
        return torch.zeros_like(tokens).scatter(1, order, encoded)

    def _encode_packed(self, tokens: Tensor, kept: Tensor) -> Tensor:
        """The same for the ``kept`` (B, N) tokens alone, laid end to end. The others become 0."""
        counts = kept.sum(1).tolist()
        total = sum(counts)
        spare = -total % _ROW_STEP if len(counts) > 1 else 0

        def attention(qkv: Tensor) -> Tensor:
            *own, padding = qkv.transpose(0, 1).split([*counts, spare], 1)
            mixed = [*map(self._attention, own), padding[..., : self.width]]
            return torch.cat(mixed, 1).transpose(0, 1)

        packed = self._encode(F.pad(tokens[kept], (0, 0, 0, spare))[:, None], attention)
        return torch.zeros_like(tokens, dtype=packed.dtype).index_put((kept,), packed[:total, 0])

    def _attention(self, qkv: Tensor, bias: Tensor | None = None) -> Tensor:
        """Multi-head attention from (B, N, 3C) to (B, N, C)."""
        count, heads = qkv.shape[1], self.width // _HEAD_WIDTH
        query, key, value = qkv.reshape(-1, count, 3, heads, _HEAD_WIDTH).permute(2, 0, 3, 1, 4)
        if qkv.is_cpu and qkv.requires_grad and bias is None:
            # On CPUs the fused kernel's backward pass costs a quarter of the training speed.
            mixed = (query * _HEAD_WIDTH**-0.5 @ key.mT).softmax(-1) @ value
        else:
            mixed = F.scaled_dot_product_attention(query, key, value, bias)
        return mixed.transpose(1, 2).reshape(-1, count, self.width)


def _linear(layer: Callable[[Tensor], Tensor], rows: Tensor, after_gelu: bool = False) -> Tensor:
    return layer(F.gelu(rows) if after_gelu else rows)
