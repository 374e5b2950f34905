"""Keep compiled graphs between runs, under a name that changes whenever they would."""

import hashlib
import json
import os
import shutil
import tempfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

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


@cache
def _versions() -> bytes:
    found = []
    for package in _LIBRARIES:
        with suppress(PackageNotFoundError):
            found.append(f"{package} {version(package)}")
    return repr(found).encode()


def digest_of(model: nn.Module, settings: object) -> str:
    """A name for these weights, body, settings, libraries and code."""
    digest = hashlib.sha256(repr(settings).encode() + _versions())
    for source in sorted(
        path
        for part in ("body", "geometry", "models", "backends", "inference")
        for path in (zoo.PACKAGE / part).rglob("*.py")
    ):
        digest.update(source.read_bytes())
    for tensor in (*model.parameters(), *model.buffers()):
        digest.update(tensor.detach().cpu().contiguous().numpy().data)
    return digest.hexdigest()[:32]


@cache
def _installation() -> str:
    """A name that changes with any library, and with any file of the package or its configs."""
    files = sorted({*zoo.PACKAGE.rglob("*"), *(zoo.ROOT / "configs").rglob("*")})
    own = (path for path in files if "__pycache__" not in path.parts and path.is_file())
    stamps = [(str(path), (stat := path.stat()).st_size, stat.st_mtime_ns) for path in own]
    return hashlib.sha256(repr(stamps).encode() + _versions()).hexdigest()[:32]


def remembered(topic: str, find: Callable[[], Any]) -> Any:
    """The plain data that ``find`` returns, which must follow from the installation alone."""
    path = folder_named(_installation(), "notes") / f"{topic}.json"
    return json.loads(cached(path, lambda: json.dumps(find()).encode()))


def folder_named(name: str, kind: str = "graphs") -> Path:
    """A folder in the cache. Those of its kind that have not been used for longest are deleted."""
    folder = platformdirs.user_cache_path("feater_mm", False) / kind / name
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
