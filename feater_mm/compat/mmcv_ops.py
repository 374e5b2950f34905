"""A stand-in for ``mmcv._ext``.

PyPI has no wheel of mmcv, only of mmcv-lite, which lacks the compiled operators. MMPose and
MMDetection import those at module level, though the models here call none but ``nms``.
"""

import pkgutil
import sys
from collections.abc import Callable
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any, NoReturn

from feater_mm.errors import InputError


def _nms(boxes: Any, scores: Any, iou_threshold: float, offset: int) -> Any:
    from torchvision.ops import nms

    return nms(boxes + boxes.new_tensor([0, 0, offset, offset]), scores, iou_threshold)


def _missing(name: str) -> Callable[..., NoReturn]:
    if name.startswith("__"):
        raise AttributeError(name)

    def operator(*_: Any, **__: Any) -> NoReturn:
        raise InputError(
            f"This model calls mmcv's compiled operator '{name}', which mmcv-lite lacks. Install "
            "the full mmcv 2.1, or choose a model that needs none, such as DETR, RTMDet or YOLOX."
        )

    return operator


class _StandIn(MetaPathFinder, Loader):
    def find_spec(self, fullname: str, path: Any, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(fullname, self) if fullname == "mmcv._ext" else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(nms=_nms, __getattr__=_missing)


def install() -> None:
    """Add the stand-in last, so that Python asks for it only where the real one is missing."""
    sys.meta_path.append(_StandIn())
    # mmcv and MMEngine look for the operators with this function, which Python 3.14 removed.
    vars(pkgutil).setdefault("find_loader", lambda name: (spec := find_spec(name)) and spec.loader)
