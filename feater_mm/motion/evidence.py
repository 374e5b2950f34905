"""What the fit is given about one person, as arrays with a row for each frame."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Views:
    """Where C cameras saw N of the figure's points."""

    points: list[int]
    cam_from_world: np.ndarray  # (T, C, 3, 4)
    slopes: np.ndarray  # (T, C, 2, N) x / z and y / z
    precision: np.ndarray  # (T, C, N) from 0, for unseen, to 1, for a well seen limb joint

    @property
    def origins(self) -> np.ndarray:
        """The cameras' places (T, C, 3)."""
        turn, shift = self.cam_from_world[..., :3], self.cam_from_world[..., None, 3]
        return -(turn * shift).sum(-2)

    def blind_axes(self, centres: np.ndarray) -> np.ndarray:
        """The line of sight (T, 3) to ``centres``, or zeros where several cameras see them."""
        seeing = self.precision.any(2)
        rays = centres - self.origins[np.arange(len(centres)), seeing.argmax(1)]
        return rays / np.linalg.norm(rays, axis=1, keepdims=True) * (seeing.sum(1) < 2)[:, None]


@dataclass(frozen=True, eq=False)
class Support:
    """What holds the person up."""

    contacts: np.ndarray  # (T, 2, 2) whether the left and right heel and ball are planted
    levels: np.ndarray  # (T, 2) the height of the ground under each foot
    falling: np.ndarray  # (T,) the downward acceleration in free flight, and 0 otherwise
    feet_seen: np.ndarray  # (T,)


@dataclass(frozen=True, eq=False)
class Evidence:
    """The frames follow each other without a gap. Rotations are in the world's axes."""

    times: np.ndarray  # (T,)
    views: Views
    expected: np.ndarray  # (T, segments, 3, 3) the network's rotations, smoothed
    trust: np.ndarray  # (T, segments) in those, from 0 to 1
    angular_speeds: np.ndarray  # (T, segments) their recent mean
    support: Support | None = None
