"""One person over time, as arrays with a row for each frame that shows them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Observations:
    """What one camera saw, in its pixels. The fields are ``Person``'s, over time."""

    box: np.ndarray  # (T, 4)
    score: np.ndarray  # (T,)
    keypoints: np.ndarray  # (T, K, 2) as reported, and so smoothed along with the pose
    keypoint_scores: np.ndarray  # (T, K)
    points_img: np.ndarray  # (T, P, 2) the network's own, for steps that fit to them
    point_scores: np.ndarray  # (T, P)


@dataclass(frozen=True, eq=False)
class Poses:
    """A body's motion, in metres. In a clip, it is in the frame of the first camera."""

    rotations: np.ndarray  # (T, 24, 3, 3) local; the first is the root's
    betas: np.ndarray  # (T, 10)
    joints: np.ndarray  # (T, 29, 3) the first is the pelvis, which places the mesh
    # (T, V, 3) from the skinned body to a free mesh such as DC-GNet's, in the root's axes
    vertex_offsets: np.ndarray | None = None

    def transformed(self, new_from_old: np.ndarray) -> Poses:
        """The same motion after one rigid transform (4, 4), or one for each row (T, 4, 4)."""
        turn, shift = new_from_old[..., :3, :3], new_from_old[..., None, :3, 3]
        rotations = self.rotations.copy()
        rotations[:, 0] = turn @ rotations[:, 0]
        joints = self.joints @ turn.swapaxes(-1, -2) + shift
        return replace(self, rotations=rotations, joints=joints.astype(self.joints.dtype))


@dataclass(frozen=True, eq=False)
class Track:
    """``track[rows]`` selects rows, by a slice, a mask or indices."""

    track_id: int
    frames: np.ndarray  # (T,) rising positions in the clip's ``times``
    observations: tuple[Observations, ...]  # one for each of the clip's cameras
    poses: Poses | None  # A 2D model has none.
    contacts: np.ndarray | None = None  # (T, 2) whether the left and right foot are planted
    travel: np.ndarray | None = None  # (T, 3) left out of the world's motion, to keep it in place

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: slice | np.ndarray | list[int]) -> Track:
        return map_arrays(lambda array: array[rows], self)

    def stretches(self) -> list[slice]:
        """The runs of rows between which frames are missing."""
        starts = (np.flatnonzero(np.diff(self.frames) > 1) + 1).tolist()
        return [slice(*ends) for ends in pairwise((0, *starts, len(self)))]

    @staticmethod
    def concatenate(parts: Sequence[Track]) -> Track:
        """The rows of all parts in turn, under the first one's id."""
        return map_arrays(lambda *arrays: np.concatenate(arrays), *parts)


def map_arrays[Record](function: Callable[..., Any], first: Record, *others: Record) -> Record:
    """``first``, with each array replaced by ``function`` of it and its peers in ``others``."""
    found: Any = first
    if is_dataclass(found) and not isinstance(found, type):
        mapped = {
            field.name: map_arrays(function, *(getattr(r, field.name) for r in (first, *others)))
            for field in fields(found)
        }
        found = replace(found, **mapped)
    elif isinstance(found, tuple):
        found = tuple(map_arrays(function, *peers) for peers in zip(found, *others, strict=True))
    elif hasattr(found, "shape") and not np.isscalar(found):
        found = function(first, *others)
    return found
