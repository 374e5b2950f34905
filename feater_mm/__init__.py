"""2D pose, 3D pose and body mesh from photos: FeatER with HybrIK, as a plugin for MMPose.

Importing this package is cheap, and lets MMPose import without mmcv's compiled operators.
``feater_mm.plugin`` registers the models, datasets and loops.
"""

from typing import TYPE_CHECKING, Any

from feater_mm.compat import mmcv_ops, noise

if TYPE_CHECKING:
    from feater_mm.inference.inferencer import Inferencer
    from feater_mm.structures.person import Person

__version__ = "0.1.0"
__all__ = ["Inferencer", "Person"]

mmcv_ops.install()
noise.install()


def __getattr__(name: str) -> Any:
    import pkgutil

    homes = {
        "Inferencer": "feater_mm.inference.inferencer",
        "Person": "feater_mm.structures.person",
    }
    if name not in homes:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(f"{homes[name]}:{name}")
