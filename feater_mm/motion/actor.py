"""One unbroken stretch of a track, on its way through the fit."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from feater_mm.geometry.rotations import nearest_rotation, swing
from feater_mm.geometry.skeleton import NUM_ROTATIONS, POINT
from feater_mm.motion.evidence import Evidence, Support, Views
from feater_mm.motion.figure import LEADS, SEGMENT, SEGMENT_OF, SIDES, Figure, Motion, both, chained
from feater_mm.motion.filters import local_mean, robust_spline, steady_clock
from feater_mm.motion.terms import rotation_vectors
from feater_mm.structures.camera import Camera
from feater_mm.structures.clip import Clip
from feater_mm.structures.track import Observations, Track

_POSE_HERTZ, _UNSEEN_HERTZ, _DEPTH_HERTZ = 5.0, 0.7, 1.0
_LEAST_DEPTH = 0.05  # metres
_UNSEEN, _WELL_SEEN = 0.15, 0.75  # scores
# Relative to a limb joint's. Labels and bodies agree less on these, or they repeat each other.
_PRECISION = {"photo_hip": 0.55, "hip": 0.55, "shoulder": 0.75, "hand": 0.4, "fingertip": 0.3}
_PRECISION |= {"head_top": 0.6, "photo_neck": 0.6, "eye": 0.7, "ear": 0.7, "big_toe": 0.8}
# No hip shows. Each view puts them across its own outline, and those rays meet at a wrong heading.
_ACROSS_VIEWS = _PRECISION | {"photo_hip": 0.3, "hip": 0.3}
_SHOWN_BY = {"pelvis": ["left_hip", "right_hip"], "chest": ["left_shoulder", "right_shoulder"]}
_SHOWN_BY |= {"head": ["nose", "left_ear", "right_ear", "head"]}
_SHOWN_BY |= {
    f"{side}_{segment}": [f"{side}_{joint}"]
    for side in SIDES
    for segment, joint in dict(
        thigh="knee", shin="ankle", foot="ankle", arm="elbow", forearm="wrist"
    ).items()
}


def visibility(seen: Observations, camera: Camera) -> np.ndarray:
    """How well each point is seen (T, P), from 0 to 1."""
    inside = ((seen.points_img >= 0) & (seen.points_img < camera.size)).all(2)
    return ((seen.point_scores - _UNSEEN) / (_WELL_SEEN - _UNSEEN)).clip(0, 1) * inside


def reframed(
    motion: Motion, frames: np.ndarray, old: Camera, new: Camera, scale: float = 1
) -> Motion:
    """The motion, at ``scale`` its size, that the new camera sees as the old one saw this."""
    assert old.world_from_cam is not None and new.world_from_cam is not None
    in_cam = motion.transformed(np.linalg.inv(old.world_from_cam[frames]))
    centres = in_cam.centres * scale
    centres[:, 2] *= new.intrinsics_at(frames)[:, 0, 0] / old.intrinsics_at(frames)[:, 0, 0]
    aim = swing(torch.tensor(in_cam.centres), torch.tensor(centres)).float().numpy()
    return Motion(aim[:, None] @ in_cam.rotations, centres).transformed(new.world_from_cam[frames])


@dataclass(eq=False)
class Actor:
    """The motions are in the world of the cameras that the fit has so far."""

    track: Track
    times: np.ndarray  # (T,)
    figure: Figure
    expected: Motion  # the network's, smoothed
    motion: Motion  # the fit's
    points: list[int]  # those that are observed, of ``POINT_NAMES``
    columns: list[int]  # where the observations have them
    precision: np.ndarray  # (T, C, N) as in ``Views``
    trust: np.ndarray  # (T, segments) how well each is seen, from 0 to 1

    @classmethod
    def of(cls, clip: Clip, track: Track, figure: Figure, before: Camera) -> Actor:
        """``before`` is the camera that the track's poses were placed in."""
        assert track.poses is not None and clip.camera.world_from_cam is not None
        times, names = steady_clock(clip.times[track.frames]), clip.model.point_names
        pairs = zip(track.observations, clip.cameras, strict=True)
        visible = np.stack([visibility(*pair) for pair in pairs], 1)
        trust = np.zeros((len(track), len(SEGMENT)))
        for segment, shown_by in _SHOWN_BY.items():
            own = [names.index(name) for name in shown_by if name in names]
            trust[:, SEGMENT[segment]] = visible[:, :, own].max((1, 2), initial=0)
        used = {name for name, seen in zip(names, np.any(visible, (0, 1)), strict=True) if seen}
        # Where there are photo hips, the hip joints only repeat them.
        used -= {name.replace("photo_", "") for name in used if name.endswith("photo_hip")}
        columns = [at for at, name in enumerate(names) if name in used and name in POINT] or [0]
        parts = (names[at].removeprefix("left_").removeprefix("right_") for at in columns)
        by_part = _PRECISION if len(clip.cameras) == 1 else _ACROSS_VIEWS
        precision = visible[..., columns] * [by_part.get(part, 1) for part in parts]

        raw = figure.motion(chained(track.poses.rotations), _pelvises(track, figure))
        at_origin = np.broadcast_to(np.eye(4), (len(clip.times), 4, 4))
        raw = reframed(raw, track.frames, replace(before, world_from_cam=at_origin), clip.camera)
        shown = np.max([seen.score > 0 for seen in track.observations], 0)
        origins = clip.camera.world_from_cam[track.frames, :3, 3]
        start = _smoothed(times, raw, origins, shown * (0.1 + trust.max(1)), trust)
        points = [POINT[names[at]] for at in columns]
        return cls(track, times, figure, start, start, points, columns, precision, trust)

    @property
    def feet_seen(self) -> np.ndarray:
        """Whether a foot shows (T,), now or a moment before or after."""
        seen = self.trust[:, [SEGMENT[f"{side}_foot"] for side in SIDES]].max(1)
        return local_mean(self.times, seen, 0.15) > 0.25

    def at(self, points: list[int] | np.ndarray) -> np.ndarray:
        """Where the fit has some of the figure's points (T, ..., 3)."""
        return self.figure.points(self.motion, points)

    def views(self, cameras: tuple[Camera, ...]) -> Views:
        """The observations, as rays of these cameras."""
        poses, slopes = [], []
        for camera, seen in zip(cameras, self.track.observations, strict=True):
            assert camera.world_from_cam is not None
            poses.append(np.linalg.inv(camera.world_from_cam[self.track.frames])[:, :3])
            pixels = np.nan_to_num(seen.points_img[:, self.columns])
            slopes.append(camera.slopes_of(pixels, self.track.frames).swapaxes(1, 2))
        return Views(self.points, np.stack(poses, 1), np.stack(slopes, 1), self.precision)

    def evidence(self, cameras: tuple[Camera, ...], support: Support | None = None) -> Evidence:
        """All that the terms need."""
        expected = self.expected.rotations[:, LEADS]
        speeds = np.zeros(self.trust.shape)
        turns = rotation_vectors(expected[1:] @ expected[:-1].swapaxes(2, 3))
        speeds[1:] = np.linalg.norm(turns, axis=2) / np.diff(self.times)[:, None]
        speeds = local_mean(self.times, speeds, 0.1)
        trust = 0.3 + 0.7 * self.trust
        return Evidence(self.times, self.views(cameras), expected, trust, speeds, support)

    def reframe(self, old: Camera, new: Camera, figure: Figure | None = None) -> None:
        """Move to another camera's world, and to a figure of another size."""
        figure = figure or self.figure
        scale = figure.stature / self.figure.stature
        self.expected, self.motion = (
            reframed(motion, self.track.frames, old, new, scale)
            for motion in (self.expected, self.motion)
        )
        self.figure = figure


def _pelvises(track: Track, figure: Figure) -> np.ndarray:
    """Each frame has its own shape, and a taller one looks the same from farther away."""
    assert track.poses is not None
    chain = [POINT["head"], 0, both("knee")[0], both("ankle")[0]]
    directions = figure.body.point_shapedirs[chain].numpy()
    rest = figure.rest[chain] + np.tensordot(track.poses.betas - figure.betas, directions, (1, 2))
    own, usual = (
        np.linalg.norm(np.diff(a, axis=-2), axis=-1).sum(-1) for a in (rest, figure.rest[chain])
    )
    return track.poses.joints[:, 0] * (usual / own)[:, None]


def _smoothed(
    times: np.ndarray, raw: Motion, origins: np.ndarray, weights: np.ndarray, trust: np.ndarray
) -> Motion:
    """A start for the fit. What is not seen is the network's guess, and is smoothed hardest."""
    rotations = np.empty(raw.rotations.shape, np.float32)
    least = (_UNSEEN_HERTZ / _POSE_HERTZ) ** 4
    for joint in range(NUM_ROTATIONS):
        own = weights * (least + trust[:, SEGMENT_OF[joint]] ** 2)
        # Matrices have no seam at 180 degrees, and no sign to choose.
        flat = robust_spline(times, raw.rotations[:, joint].reshape(-1, 9), own, _POSE_HERTZ, 0.6)
        rotations[:, joint] = flat.reshape(-1, 3, 3)
    for chunk in np.array_split(rotations, len(times) // 512 + 1):
        chunk[:] = nearest_rotation(torch.from_numpy(chunk)).numpy()
    for foot, ankle in zip(both("foot"), both("ankle"), strict=True):
        rotations[:, foot] = rotations[:, ankle]  # No picture shows the toes' own bend.
    distances = np.linalg.norm(raw.centres - origins, axis=1, keepdims=True).clip(_LEAST_DEPTH)
    smooth = np.exp(robust_spline(times, np.log(distances), weights, _DEPTH_HERTZ, 0.1))
    rays = (raw.centres - origins) / distances
    rays = robust_spline(times, rays, weights, _POSE_HERTZ, 0.2 / smooth[:, 0])
    return Motion(rotations, origins + rays * smooth)
