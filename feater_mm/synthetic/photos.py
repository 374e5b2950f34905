"""Random pieces of photos without people, for backgrounds, prints and occluders."""

from pathlib import Path

import numpy as np
from PIL import Image

from feater_mm.errors import InputError


class Photos:
    """All JPEG and PNG files below a folder."""

    def __init__(self, folder: Path) -> None:
        suffixes = (".jpg", ".jpeg", ".png")
        self.paths = sorted(p for p in folder.rglob("[!.]*") if p.suffix.lower() in suffixes)
        if not self.paths:
            raise InputError(f"{folder}: expected JPEG or PNG pictures that show nobody.")

    def patch(self, rng: np.random.Generator, size: int) -> np.ndarray:
        """A random square (size, size, 3), RGB in [0, 1]."""
        with Image.open(self.paths[rng.integers(len(self.paths))]) as photo:
            side = min(photo.size) * rng.uniform(0.35, 1)
            left, top = rng.uniform(0, np.array(photo.size) - side)
            box = (left, top, left + side, top + side)
            square = photo.convert("RGB").resize((size, size), Image.Resampling.BILINEAR, box)
        return np.asarray(square, np.float32)[:, :: rng.choice([-1, 1])] / 255
