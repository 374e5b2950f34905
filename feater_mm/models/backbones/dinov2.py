"""DINOv2-small as a source of feature maps."""

from typing import Any

from mmengine.model import BaseModule
from mmpose.registry import MODELS
from torch import Tensor

from feater_mm.models.pointwise import quicken_linear_layers
from feater_mm.weights.fit import StrictLoading, check_fit
from feater_mm.weights.hub import dinov2_state

_PATCH, _WIDTH, _HEADS = 14, 384, 6


@MODELS.register_module()
class DINOv2(StrictLoading, BaseModule):
    """Returns the patches' tokens as 384 maps.

    Args:
        input_size: The crop's (width, height), in multiples of 14.
        frozen_blocks: How many of the twelve blocks, from the bottom, training leaves alone.
        pretrained: A Hugging Face repository or its ``.safetensors`` file, read when training
            starts.
    """

    def __init__(
        self,
        input_size: tuple[int, int],
        frozen_blocks: int = 0,
        drop_path: float = 0.0,
        pretrained: str | None = "facebook/dinov2-small",
        init_cfg: dict | None = None,
    ) -> None:
        # timm takes a second to import, which the HRNet models need not pay.
        from timm.models.vision_transformer import VisionTransformer

        super().__init__(init_cfg)
        self.pretrained = pretrained
        self.vit: Any = VisionTransformer(
            img_size=(input_size[1], input_size[0]),
            patch_size=_PATCH,
            embed_dim=_WIDTH,
            num_heads=_HEADS,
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
            state = dinov2_state(self.pretrained)
            check_fit(self.vit.blocks, state, "blocks.", advice="Expected facebook/dinov2-small.")
            grid = list(self.vit.patch_embed.grid_size)
            state["pos_embed"] = resample_abs_pos_embed(state["pos_embed"], grid)
            self.vit.load_state_dict(state)

    def forward(self, crops: Tensor) -> tuple[Tensor]:
        for block in self.vit.blocks:
            # On CPUs the fused kernel's backward pass costs a quarter of the training speed.
            block.attn.fused_attn = crops.is_cuda or not (
                self.training and block.attn.qkv.weight.requires_grad
            )
        tokens = self.vit.forward_features(crops)[:, 1:]
        return (tokens.reshape(-1, *self.vit.patch_embed.grid_size, _WIDTH).movedim(3, 1),)
