"""Count a model's parameters and multiply-adds, without its weights or its body file."""

from copy import deepcopy
from typing import Any, NamedTuple

import torch
from mmengine import Config, DefaultScope
from mmpose.registry import MODELS
from torch.utils.flop_counter import FlopCounterMode

import feater_mm.plugin  # noqa: F401
from feater_mm.crops import CropSettings
from feater_mm.models.heads.mesh_head import is_mesh_model


class Size(NamedTuple):
    """Of the network for one crop. Kinematics and skinning depend on the body, and are left out."""

    params: int
    macs: int


def count_macs(function: Any, *inputs: Any) -> int:
    """The multiply-adds of the convolutions and matrix products in one call."""
    with FlopCounterMode(display=False) as counter:
        function(*inputs)
    return counter.get_total_flops() // 2


def build_without_smpl(config: Config) -> Any:
    """A config's model, on the open body. The weights' shapes do not depend on the body."""
    model = deepcopy(config.model)
    if is_mesh_model(model):
        model.head.mesh.body = "open"
    with DefaultScope.overwrite_default_scope("mmpose"):
        return MODELS.build(model)


def measure(config: Config) -> Size:
    """The size of a config's model."""
    width, height = CropSettings.of(config).input_size
    # Tensors without data cost no time, and take no fused path that the counter would miss.
    model = build_without_smpl(config).eval().requires_grad_(False).to("meta")

    def network(crops: torch.Tensor) -> None:
        feats = model.extract_feat(crops)
        model.head.network(feats[-1]) if is_mesh_model(model) else model.head(feats)

    macs = count_macs(network, torch.empty(1, 3, height, width, device="meta"))
    return Size(sum(parameter.numel() for parameter in model.parameters()), macs)
