"""Everything that is measured of one person. What no camera saw is NaN."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from feater_mm.biomechanics.angles import Angles, joint_angles
from feater_mm.biomechanics.strides import Stride, belt_travel, find_strides
from feater_mm.geometry.skeleton import FACE_NAMES, POINT
from feater_mm.motion.actor import visibility
from feater_mm.motion.figure import SIDES, both
from feater_mm.motion.filters import rate_of, steady_clock
from feater_mm.structures.clip import Clip
from feater_mm.structures.track import Track

_SEEN = 0.25  # visibility; a score of 0.3, from which an overlay draws a keypoint
_PAIRED = ("hip", "knee", "ankle", "big_toe", "heel", "shoulder", "elbow", "wrist")
MARKERS = {  # Pose2Sim's names, which its OpenSim models look for, and our points
    f"{side[0].upper()}{part.title().replace('_', '')}": f"{side}_{part}"
    for side in SIDES[::-1]
    for part in _PAIRED
} | {"Neck": "photo_neck", "Head": "head_top", "Nose": "nose"}

# Any one of its points shows a rigid part. From the side, the far hip is always behind the near.
_HIPS = [f"{side}_{hip}" for side in SIDES for hip in ("hip", "photo_hip")]
_CHEST = [f"{side}_shoulder" for side in SIDES]
_SHOWN_BY: dict[str, Sequence[str]] = {"hip": _HIPS, "shoulder": _CHEST, "photo_neck": _CHEST}
_SHOWN_BY |= dict.fromkeys(("head_top", "nose"), (*FACE_NAMES, "head", "head_top"))
_ANGLE_NEEDS = {  # the points at the ends of a joint's two segments
    "trunk": ("hip", "shoulder"),
    "hip": ("hip", "knee"),
    "knee": ("hip", "knee", "ankle"),
    "ankle": ("knee", "ankle", "big_toe"),
    "shoulder": ("shoulder", "elbow"),
    "elbow": ("shoulder", "elbow", "wrist"),
}


@dataclass(frozen=True, eq=False)
class Measurements:
    """A row for each of a track's. Metres, degrees and true seconds, in the world with y up."""

    times: np.ndarray  # (T,)
    contacts: np.ndarray  # (T, 2) 1 where the left and the right foot are planted, else 0
    pelvis: np.ndarray  # (T, 3)
    speed: np.ndarray  # (T,) of the pelvis, over the ground
    angles: Angles  # each (T,)
    markers: dict[str, np.ndarray]  # each (T, 3), by the names of ``MARKERS``
    strides: list[Stride]


def measure(clip: Clip, track: Track) -> Measurements:
    """The measurements of one of a mesh model's tracks."""
    body, poses = clip.model.body, clip.in_world(track)
    assert body is not None
    times, seen = clip.real_times[track.frames], _Seen(clip, track)
    rotations, betas = (torch.tensor(a).float() for a in (poses.rotations, poses.betas))
    chunks = zip(rotations.split(1024), betas.split(1024), strict=True)
    points = np.concatenate([body.pose_points(*chunk) for chunk in chunks]) + poses.joints[:, :1]

    angles = joint_angles(poses.rotations, body.rest_points(betas.mean(0)[None])[0].numpy())
    for name, values in angles.items():
        side, joint = ("", "trunk") if name.startswith("trunk") else name.split("_")[:2]
        shown = [seen(f"{side}_{part}" if side else part) for part in _ANGLE_NEEDS[joint]]
        angles[name] = _where(np.all(shown, 0), values)

    travelled = points if track.travel is None else points + track.travel[:, None]
    speed, strides = np.full(len(track), np.nan), []
    feet_seen = seen("left_ankle") | seen("right_ankle")
    for rows in track.stretches():
        own, clock = travelled[rows], steady_clock(times[rows])
        if track.contacts is not None:
            own = own - belt_travel(clock, own[:, both("foot")], track.contacts[rows])[:, None]
            strides += find_strides(times[rows], own[:, both("heel")], track.contacts[rows])
        if len(own) > 1:
            speed[rows] = np.linalg.norm(rate_of(clock, own[:, 0, ::2]), axis=1)
    contacts = np.full((len(track), 2), np.nan) if track.contacts is None else track.contacts
    return Measurements(
        times,
        _where(feet_seen, contacts),
        _where(seen("hip"), points[:, 0]),
        _where(seen("hip"), speed),
        angles,
        {name: _where(seen(point), points[:, POINT[point]]) for name, point in MARKERS.items()},
        strides,
    )


class _Seen:
    """Whether any camera saw a point (T,), by its name."""

    def __init__(self, clip: Clip, track: Track) -> None:
        pairs = zip(track.observations, clip.cameras, strict=True)
        best = np.max([visibility(*pair) for pair in pairs], 0)
        self._seen = dict(zip(clip.model.point_names, best.T >= _SEEN, strict=True))

    def __call__(self, name: str) -> np.ndarray:
        side, _, part = name.partition("_")
        names = _SHOWN_BY.get(part if side in SIDES else name, [name])
        # A model that does not look for heels or toes shows a foot by its ankle.
        known = [name for name in names if name in self._seen] or [f"{side}_ankle"]
        return np.any([self._seen[name] for name in known], 0)


def _where(seen: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.where(seen, values.T, np.nan).T
