"""Start a mesh model from the 2D model that was trained before it."""

from typing import Any

from mmengine.registry import WEIGHT_INITIALIZERS
from mmengine.runner import CheckpointLoader

from feater_mm.errors import InputError
from feater_mm.models.necks.base import MapNeck
from feater_mm.weights.files import state_dict_of
from feater_mm.weights.fit import check_fit


@WEIGHT_INITIALIZERS.register_module()
class StageOne:
    """An estimator's ``init_cfg``: its backbone and neck come whole from a checkpoint.

    Args:
        map_size: The (width, height) of that checkpoint's maps. Weights tied to it are resampled.
    """

    def __init__(self, checkpoint: str, map_size: tuple[int, int] = (48, 64)) -> None:
        self.checkpoint, self.map_size = checkpoint, map_size

    def __call__(self, estimator: Any) -> None:
        advice = (
            f"{self.checkpoint} must be the 2D model with the same backbone and neck, on maps of "
            f"{tuple(self.map_size)}. Set model.init_cfg.checkpoint, or model.init_cfg=None."
        )
        try:
            state = state_dict_of(CheckpointLoader.load_checkpoint(self.checkpoint, "cpu"))
        except InputError as error:
            raise InputError(f"{error} {advice}") from error
        for prefix, module in estimator.named_modules():
            if prefix.startswith("neck") and isinstance(module, MapNeck):
                for name, wanted in module.state_dict().items():
                    key, nested = f"{prefix}.{name}", name.startswith(("stem", "reconstruction"))
                    if key in state and state[key].shape != wanted.shape and not nested:
                        try:
                            state[key] = module.resized(name, state[key], self.map_size)
                        except RuntimeError as error:
                            raise InputError(f"{key} cannot be resampled. {advice}") from error
        for name in ("backbone", "neck")[: 1 + estimator.with_neck]:
            part, prefix = getattr(estimator, name), f"{name}."
            check_fit(part, state, prefix, advice=advice)
            part.load_state_dict(
                {k.removeprefix(prefix): v for k, v in state.items() if k.startswith(prefix)}
            )
            part.is_init = True  # Or MMEngine would go on to initialise it afresh.
