"""Fewer parameter groups, since an optimiser launches its kernels once for each."""

from typing import Any

from mmengine.optim import DefaultOptimWrapperConstructor
from mmpose.registry import OPTIM_WRAPPER_CONSTRUCTORS
from torch import nn


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class MergedGroupsConstructor(DefaultOptimWrapperConstructor):
    """MMEngine's constructor makes a group of each parameter. This joins those that are alike."""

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
