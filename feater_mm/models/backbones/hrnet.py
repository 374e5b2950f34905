"""HRNet, cut after its third stage."""

from typing import Any

import torch
from mmpose.models.backbones import HRNet
from mmpose.registry import MODELS
from torch import Tensor


@MODELS.register_module()
class HRNetStage3(HRNet):
    """Returns stage 3's finest branch, and keeps no parameter that it does not use.

    Takes ``HRNet``'s arguments, without ``extra['stage4']``, and a whole HRNet's weights.
    """

    is_truncated = True

    def __init__(self, extra: dict[str, Any], **kwargs: Any) -> None:
        super().__init__({**extra, "stage4": {**extra["stage3"], "num_modules": 1}}, **kwargs)
        del self.transition3, self.stage4
        self.stage3[-1].fuse_layers = self.stage3[-1].fuse_layers[:1]

    def forward(self, x: Tensor) -> tuple[Tensor]:
        x = x.contiguous(memory_format=torch.channels_last)
        x = self.relu(self.norm1(self.conv1(x)))
        branches = [self.layer1(self.relu(self.norm2(self.conv2(x))))]
        for transition, stage in ((self.transition1, self.stage2), (self.transition2, self.stage3)):
            branches = stage(
                [
                    branches[index] if layer is None else layer(branches[-1])
                    for index, layer in enumerate(transition)
                ]
            )
        return (branches[0],)
