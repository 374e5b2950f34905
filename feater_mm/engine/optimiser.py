"""An optimiser and an optimiser's constructor that MMEngine lacks."""

from functools import partial
from typing import Any

import torch
from mmengine.optim import DefaultOptimWrapperConstructor
from mmpose.registry import OPTIM_WRAPPER_CONSTRUCTORS, OPTIMIZERS
from torch import nn
from torch.optim import Optimizer


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class MergedGroupsConstructor(DefaultOptimWrapperConstructor):
    """MMEngine's constructor makes a group of each parameter. This joins those that are alike,
    since an optimiser launches its kernels once for each."""

    def add_params(
        self, params: list[dict], module: nn.Module, prefix: str = "", **kwargs: Any
    ) -> None:
        super().add_params(params, module, prefix, **kwargs)
        if prefix:  # The base class calls this again for each submodule.
            return
        groups: dict[tuple, list] = {}
        for group in params:
            members = group.pop("params")
            groups.setdefault(tuple(group.items()), []).extend(members)
        params[:] = [{**dict(settings), "params": members} for settings, members in groups.items()]


@OPTIMIZERS.register_module(name="MuonAdamW")
def muon(params: Any, **options: Any) -> Optimizer:
    """timm's Muon: orthogonalised momentum for the matrices, and AdamW for all else."""
    from timm.optim import muon  # timm takes a second to import, which HRNet models need not pay.

    # timm has no option for it, and most processors only emulate its choice, bfloat16.
    muon.zeropower_via_newtonschulz = partial(muon.zeropower_via_newtonschulz, dtype=torch.float32)
    return muon.Muon(params, **options)
