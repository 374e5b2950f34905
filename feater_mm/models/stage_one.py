"""Start a model from the 2D model that was trained before it."""

from typing import Any

from mmengine.registry import WEIGHT_INITIALIZERS
from mmengine.runner import CheckpointLoader
from torch import Tensor

from feater_mm.errors import InputError
from feater_mm.models.necks.base import MapNeck
from feater_mm.weights.files import state_dict_of
from feater_mm.weights.fit import load_strictly
from feater_mm.weights.released import from_released, is_released


@WEIGHT_INITIALIZERS.register_module()
class StageOne:
    """An estimator's ``init_cfg``: its backbone and neck come whole from a checkpoint.

    The checkpoint is one of ours, or the authors' ``feater_pretrain.pth``.

    Args:
        map_size: The (width, height) of that checkpoint's maps, unless its neck is FeatER, whose
            weights tell it. Weights tied to it are resampled.
    """

    def __init__(self, checkpoint: str, map_size: tuple[int, int] = (48, 64)) -> None:
        self.checkpoint, self.map_size = checkpoint, map_size
        self.advice = (
            f"{checkpoint} must be the 2D model with the same backbone and neck. Set "
            "model.init_cfg.checkpoint, or model.init_cfg=None."
        )

    def __call__(self, estimator: Any) -> None:
        try:
            state = state_dict_of(CheckpointLoader.load_checkpoint(self.checkpoint, "cpu"))
        except InputError as error:
            raise InputError(f"{error} {self.advice}") from error
        if is_released(state):
            state = from_released(state, estimator)
        for prefix, module in estimator.named_modules():
            if prefix.startswith("neck") and isinstance(module, MapNeck):
                state |= self._resampled(module, f"{prefix}.", state)
        for name in ("backbone", "neck") if estimator.with_neck else ("backbone",):
            part, prefix = getattr(estimator, name), f"{name}."
            own = {k.removeprefix(prefix): v for k, v in state.items() if k.startswith(prefix)}
            advice = f"That is in the {name}. {self.advice}"
            load_strictly(part, own, advice, getattr(part, "is_truncated", False))
            part.is_init = True  # Or MMEngine would go on to initialise it afresh.

    def _resampled(self, neck: MapNeck, prefix: str, state: dict[str, Tensor]) -> dict[str, Tensor]:
        """Those of the neck's own weights that were trained on maps of another size."""
        size, embedding = self.map_size, state.get(f"{prefix}pos_embed")
        if embedding is not None and embedding.ndim == 4:
            size = (embedding.shape[3], embedding.shape[2])
        resampled = {}
        for name, wanted in neck.state_dict().items():
            key, nested = prefix + name, name.startswith(("stem", "reconstruction"))
            if key in state and state[key].shape != wanted.shape and not nested:
                try:
                    resampled[key] = neck.resized(name, state[key], size)
                except RuntimeError as error:
                    raise InputError(
                        f"{key} cannot be resampled from maps of {tuple(size)}. {self.advice}"
                    ) from error
        return resampled
