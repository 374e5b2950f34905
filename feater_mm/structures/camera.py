"""The camera that took a picture or a video."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from feater_mm.geometry.camera import pinhole


class Background(NamedTuple):
    """What one frame shows apart from its people, in its pixels."""

    is_cut: bool = False  # whether a new shot starts with it
    # (N, 2, 2) points before and now. ``None`` if nothing moved, and empty if that is not known.
    matches: np.ndarray | None = None
    edges: np.ndarray | None = None  # (N, 2, 2) the ends of straight edges; in a few frames only


@dataclass(frozen=True, eq=False)
class Camera:
    """A pinhole camera. The world has y up, and its floor is the plane y = 0."""

    size: tuple[int, int]  # (width, height) of the upright picture
    intrinsics: np.ndarray  # (3, 3)
    focal_source: str  # "given", "exif", "video metadata", "assumed", "fitted" or "unknown"
    world_from_cam: np.ndarray | None = None  # (F, 4, 4) in each frame, once the floor is found
    zoom: np.ndarray | None = None  # (F,) each frame's factor on the focal length, if it varies
    backgrounds: tuple[Background, ...] = ()  # one for each frame, from the pass over a video

    @classmethod
    def from_focal(cls, size: tuple[int, int], focal: float, source: str) -> "Camera":
        """Square pixels and a centred principal point. ``focal`` is in pixels."""
        return cls(size, pinhole(float(focal), *size).numpy(), source)

    @property
    def focal(self) -> float:
        """The focal length in pixels."""
        return float(self.intrinsics[0, 0])

    def intrinsics_at(self, frames: np.ndarray | int) -> np.ndarray:
        """The intrinsics (..., 3, 3) at these positions in the clip."""
        intrinsics = np.tile(self.intrinsics, (*np.shape(frames), 1, 1))
        if self.zoom is not None:
            intrinsics[..., :2, :2] *= self.zoom[frames][..., None, None]
        return intrinsics
