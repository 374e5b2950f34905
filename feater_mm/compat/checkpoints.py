"""Make MMEngine read checkpoints with a reader that cannot run code.

MMEngine calls ``torch.load`` with its defaults, which refuse MMEngine's own checkpoints. For
downloads, they run whatever the file says.
"""

from pathlib import Path
from typing import Any
from urllib.parse import urlparse

import torch.hub
from mmengine.runner import checkpoint as stock

from feater_mm.weights.meta import load_checkpoint


def load_from_local(filename: str, map_location: Any = None) -> dict[str, Any]:
    """MMEngine's log names a backend by the end of its function's name."""
    return load_checkpoint(filename, map_location)


def _load_url(
    url: str, model_dir: str | None = None, map_location: Any = None, progress: bool = True
) -> dict[str, Any]:
    folder = Path(model_dir or Path(torch.hub.get_dir(), "checkpoints"))
    cached = folder / Path(urlparse(url).path).name
    if not cached.exists():
        folder.mkdir(parents=True, exist_ok=True)
        try:
            torch.hub.download_url_to_file(url, str(cached), progress=progress)
        except OSError as error:
            raise OSError(f"Could not fetch {url} ({error}). Save it as {cached}.") from error
    return load_checkpoint(cached, map_location)


def install() -> None:
    """Cover local files, and the downloads behind URLs and ``open-mmlab://`` names."""
    stock.CheckpointLoader.register_scheme("", load_from_local, force=True)
    stock.load_url = _load_url
