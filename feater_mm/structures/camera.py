"""The camera that took a picture or a video."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from feater_mm.geometry.camera import pinhole
from feater_mm.geometry.distortion import Distortion


class Background(NamedTuple):
    """What one frame shows apart from its people, in its pixels."""

    is_cut: bool = False  # whether a new shot starts with it
    # (N, 2, 2) points before and now. ``None`` if nothing moved, and empty if that is not known.
    matches: np.ndarray | None = None
    edges: np.ndarray | None = None  # (N, 2, 2) the ends of straight edges; in a few frames only


@dataclass(frozen=True, eq=False)
class Camera:
    """A pinhole, unless it was calibrated. The world has y up, and its floor is the plane y = 0."""

    size: tuple[int, int]  # (width, height) of the upright picture
    intrinsics: np.ndarray  # (3, 3)
    focal_source: str  # "given", "exif", "video metadata", "assumed", "fitted", "calibration"...
    world_from_cam: np.ndarray | None = None  # (F, 4, 4) in each frame, once the floor is found
    zoom: np.ndarray | None = None  # (F,) each frame's factor on the focal length, if it varies
    backgrounds: tuple[Background, ...] = ()  # one for each frame, from the pass over a video
    # Of one among several calibrated cameras:
    name: str = ""
    distortion: Distortion | None = None
    time_offset: float = 0  # its video's time less the first video's, at the same instant
    reprojection_error: float | None = None  # the fit's mean, in pixels

    @classmethod
    def from_focal(cls, size: tuple[int, int], focal: float, source: str) -> Camera:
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

    def slopes_of(self, pixels: np.ndarray, frames: np.ndarray | int = 0) -> np.ndarray:
        """The x / z and y / z of the rays through pixels (T, N, 2), in these frames (T,)."""
        inverse = np.linalg.inv(self.intrinsics_at(frames))[..., :2, :].swapaxes(-1, -2)
        slopes = pixels @ inverse[..., :2, :] + inverse[..., 2:, :]
        return self.distortion.remove(slopes) if self.distortion else slopes

    def through_lens(self, points_cam: np.ndarray) -> np.ndarray:
        """Points (..., 3) moved at their depths to where a pinhole shows them as the lens does."""
        if self.distortion is None:
            return points_cam
        depths = points_cam[..., 2:].clip(1e-3)
        moved = self.distortion.apply(points_cam[..., :2] / depths) * depths
        return np.concatenate([moved, points_cam[..., 2:]], -1).astype(points_cam.dtype)

    def pixels_of(self, points_cam: np.ndarray) -> np.ndarray:
        """Where points (..., 3) show (..., 2), without any zoom."""
        return (
            self.through_lens(points_cam) @ self.intrinsics[:2].T / points_cam[..., 2:].clip(1e-3)
        )
