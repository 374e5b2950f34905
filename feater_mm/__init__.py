"""2D pose, 3D pose and body mesh from photos: FeatER with HybrIK, as a plugin for MMPose.

Importing this package is cheap, and lets MMPose import without mmcv's compiled operators.
``feater_mm.plugin`` registers the models, datasets and loops.
"""

from typing import TYPE_CHECKING, Any

from feater_mm.compat import mmcv_ops, noise, yapf_cache

if TYPE_CHECKING:
    from feater_mm.inference.inferencer import Inferencer
    from feater_mm.outputs.reading import load_clip
    from feater_mm.outputs.saving import save_clip
    from feater_mm.structures.camera import Camera
    from feater_mm.structures.clip import Clip
    from feater_mm.structures.person import Person

__version__ = "0.1.0"
__all__ = ["Camera", "Clip", "Inferencer", "Person", "load_clip", "save_clip"]
_HOMES = {
    "Camera": "structures.camera",
    "Clip": "structures.clip",
    "Inferencer": "inference.inferencer",
    "Person": "structures.person",
    "load_clip": "outputs.reading",
    "save_clip": "outputs.saving",
}

mmcv_ops.install()
yapf_cache.install()


def __getattr__(name: str) -> Any:
    import pkgutil

    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with noise.silenced():
        return pkgutil.resolve_name(f"feater_mm.{_HOMES[name]}:{name}")
