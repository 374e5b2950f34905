"""Go on from trained weights, with some parts of the model replaced."""

from collections.abc import Sequence

from mmengine.registry import WEIGHT_INITIALIZERS
from mmengine.runner import CheckpointLoader
from torch import nn

from feater_mm.weights.files import state_dict_of
from feater_mm.weights.fit import load_strictly


@WEIGHT_INITIALIZERS.register_module()
class WarmStart:
    """An estimator's ``init_cfg``: all weights come from a checkpoint, but for those of some parts.

    Args:
        new_parts: Their prefixes, such as ``"head.heatmap."``.
    """

    def __init__(self, checkpoint: str, new_parts: Sequence[str]) -> None:
        self.checkpoint, self.new_parts = checkpoint, tuple(new_parts)

    def __call__(self, estimator: nn.Module) -> None:
        stored = state_dict_of(CheckpointLoader.load_checkpoint(self.checkpoint, "cpu"))
        kept = {k: v for k, v in stored.items() if not k.startswith(self.new_parts)}
        new = {k: v for k, v in estimator.state_dict().items() if k.startswith(self.new_parts)}
        load_strictly(estimator, kept | new, f"Expected {self.checkpoint} to hold the other parts.")
