"""Checkpoint names that any MMEngine script understands once the plugin is imported."""

from typing import Any

from mmengine.runner import CheckpointLoader

from feater_mm import zoo
from feater_mm.weights.hub import detr_state
from feater_mm.weights.meta import load_checkpoint

PACKAGED = "feater://"
"""``feater://feater-open`` is the model of that name whose weights ship in the package."""
DETR = "detr://"
"""``detr://facebook/detr-resnet-50``, or the path of its ``model.safetensors`` after the prefix."""


def load_from_package(name: str, map_location: Any = "cpu") -> dict[str, Any]:
    return load_checkpoint(
        zoo.find_model(name.removeprefix(PACKAGED)).require_weights(), map_location
    )


def load_from_detr(name: str, map_location: Any = "cpu") -> dict[str, Any]:
    # Its 91 classes are COCO's category ids, gaps included.
    classes = tuple("person" if category == 1 else f"category {category}" for category in range(91))
    state = detr_state(name.removeprefix(DETR))
    return {"state_dict": state, "meta": {"dataset_meta": {"classes": classes}}}


def install() -> None:
    """Register both prefixes."""
    CheckpointLoader.register_scheme(PACKAGED, load_from_package, force=True)
    CheckpointLoader.register_scheme(DETR, load_from_detr, force=True)
