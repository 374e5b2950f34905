"""Keep compiled graphs between runs, under a name that changes whenever they would."""

import hashlib
import os
import shutil
import tempfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import platformdirs
from torch import nn

from feater_mm import zoo
from feater_mm.utils.atomic import atomic_write

_LIBRARIES = ("torch", "mmpose", "mmdet", "timm", "smplx", "onnx", "onnxruntime", "openvino")
_CHECKSUM_BYTES = 4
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

    folder = platformdirs.user_cache_path("feater_mm", False) / "graphs" / digest.hexdigest()[:32]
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


def cached(path: Path, make: Callable[[], bytes]) -> bytes:
    """What ``make()`` returns, from ``path`` unless that is missing or damaged."""
    with suppress(OSError), path.open("rb") as file:
        checksum, content = file.read(_CHECKSUM_BYTES), file.read()
        if checksum == _checksum(content):
            return content
    content = make()
    with suppress(OSError), atomic_write(path) as out:  # A full disk only costs time.
        out.write(_checksum(content))
        out.write(content)
    return content


def _checksum(content: bytes) -> bytes:
    # CRC-32 of nothing is 0, so a start value keeps a file of zeros from passing.
    return zlib.crc32(content, 1).to_bytes(_CHECKSUM_BYTES, "little")
