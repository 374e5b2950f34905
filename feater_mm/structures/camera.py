"""The camera that took a picture or a video."""

from dataclasses import dataclass

import numpy as np

from feater_mm.geometry.camera import pinhole


@dataclass(frozen=True, eq=False)
class Camera:
    """A pinhole camera. The world has y up, and its floor is the plane y = 0."""

    size: tuple[int, int]  # (width, height) of the upright picture
    intrinsics: np.ndarray  # (3, 3)
    focal_source: str  # "given", "exif", "video metadata", "assumed" or "unknown"
    world_from_cam: np.ndarray | None = None  # (F, 4, 4) in each frame, once the floor is found

    @classmethod
    def from_focal(cls, size: tuple[int, int], focal: float, source: str) -> "Camera":
        """Square pixels and a centred principal point. ``focal`` is in pixels."""
        return cls(size, pinhole(float(focal), *size).numpy(), source)

    @property
    def focal(self) -> float:
        """The focal length in pixels."""
        return float(self.intrinsics[0, 0])
