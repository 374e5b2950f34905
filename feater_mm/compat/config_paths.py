"""Let a config inherit ours as ``feater_mm::feater-coco`` or ``feater_mm::_base_/runtime.py``.

MMEngine resolves ``PACKAGE::`` only for a fixed list of OpenMMLab's own packages. For those it
scans every installed distribution anew, so the two that our configs inherit from are found here.
"""

from importlib.util import find_spec
from pathlib import Path

from mmengine import Config

from feater_mm import zoo

PREFIX = "feater_mm::"
_stock_path = Config._get_cfg_path


def _path_and_scope(base: str, filename: str) -> tuple[str, str | None]:
    package, _, name = base.partition("::")
    if package in ("mmpose", "mmdet") and (spec := find_spec(package)) and spec.origin:
        path = Path(spec.origin).parent / ".mim" / "configs" / name
        if path.is_file():
            return str(path), package
    if not base.startswith(PREFIX):
        return _stock_path(base, filename)
    path = zoo.ROOT / "configs" / name if name.endswith(".py") else zoo.find_model(name).config
    return str(path), None


def install() -> None:
    """The name is a model's alias, or a path below ``configs/``."""
    Config._get_cfg_path = staticmethod(_path_and_scope)
