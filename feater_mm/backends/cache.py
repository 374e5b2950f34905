"""Keep compiled graphs between runs, under a name that changes whenever they would."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from torch import nn

from feater_mm import zoo
from feater_mm.utils.atomic import atomic_write

_LIBRARIES = ("torch", "mmpose", "mmdet", "timm", "smplx", "onnx", "onnxruntime", "openvino")
_KEPT = 8  # models; each takes up to 300 MB


@cache
def _scratch() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory(prefix="feater-")


def folder_for(model: nn.Module, settings: object) -> Path:
    """The folder for these weights, body, settings, libraries and code."""
    digest = hashlib.sha256(repr(settings).encode())
    for package in _LIBRARIES:
        with suppress(PackageNotFoundError):
            digest.update(f"{package} {version(package)}".encode())
    for source in sorted(
        path
        for part in ("body", "geometry", "models", "backends")
        for path in (zoo.PACKAGE / part).rglob("*.py")
    ):
        digest.update(source.read_bytes())
    for tensor in (*model.parameters(), *model.buffers()):
        digest.update(tensor.detach().cpu().contiguous().numpy().data)

    base = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    folder = base / "feater_mm" / "graphs" / digest.hexdigest()[:32]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        folder.touch()
        for old in sorted(folder.parent.iterdir(), key=os.path.getmtime)[:-_KEPT]:
            shutil.rmtree(old, ignore_errors=True)
    except OSError:  # Containers often have no home to write in.
        scratch = Path(_scratch().name) / folder.name
        if os.path.isdir(folder) and not scratch.exists():  # noqa: PTH112  (It never raises.)
            shutil.copytree(folder, scratch, copy_function=shutil.copyfile)  # an image's own cache
            scratch.chmod(0o700)
        return scratch
    return folder


def cached(path: Path, make: Callable[[], bytes]) -> Path:
    """``path``, written from ``make()`` unless it is there."""
    if not path.exists():
        content = make()
        with atomic_write(path) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())  # or a power cut could leave it empty, for every later run
    return path
