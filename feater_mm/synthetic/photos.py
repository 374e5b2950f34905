"""Random pieces of photos without people, for backgrounds, prints and occluders."""

from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from feater_mm.errors import InputError

_KEPT_SIZE = (1024, 512)


@lru_cache(maxsize=1500)
def _decoded(path: Path) -> np.ndarray:
    with Image.open(path) as photo:
        photo.thumbnail(_KEPT_SIZE)
        return np.asarray(photo.convert("RGB"))


class Photos:
    """All JPEG and PNG files below a folder."""

    def __init__(self, folder: Path) -> None:
        suffixes = (".jpg", ".jpeg", ".png")
        self.paths = sorted(p for p in folder.rglob("[!.]*") if p.suffix.lower() in suffixes)
        if not self.paths:
            raise InputError(f"{folder}: expected JPEG or PNG pictures that show nobody.")

    def patch(self, rng: np.random.Generator, size: int) -> np.ndarray:
        """A random square (size, size, 3), RGB in [0, 1]."""
        photo = _decoded(self.paths[rng.integers(len(self.paths))])
        side = max(int(min(photo.shape[:2]) * rng.uniform(0.35, 1)), 1)
        top, left = rng.integers(np.array(photo.shape[:2]) - side + 1)
        square = cv2.resize(photo[top : top + side, left : left + side], (size, size))
        return (cv2.flip(square, 1) if rng.random() < 0.5 else square) * np.float32(1 / 255)
