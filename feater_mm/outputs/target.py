"""What a writer is given besides the clip."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from feater_mm.structures.clip import Clip


@dataclass(frozen=True)
class Target:
    """Where to write: ``<stem>.<suffix>``, or files in the folder ``<stem>``."""

    stem: Path
    images: Callable[[], Iterable[np.ndarray]] | None = None  # reads the clip's RGB frames anew
    side_view: bool = False
    sound: Path | None = None  # the video whose sound an overlay keeps

    def path(self, suffix: str) -> Path:
        """The one file of a kind. ``with_suffix`` would cut a stem at its dot."""
        return self.stem.with_name(f"{self.stem.name}.{suffix}")


Writer = Callable[[Clip, Target], Path | list[Path | None] | None]
"""Returns the files or the folder that it wrote, if any."""
