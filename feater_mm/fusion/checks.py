"""Refuse views that do not agree, and lengths in an unknown unit."""

import warnings
from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.sparse.csgraph import connected_components

from feater_mm.errors import InputError
from feater_mm.fusion.matching import Group, Piece, scales_of
from feater_mm.geometry.skeleton import LIMB_NAMES
from feater_mm.structures.camera import Camera

_LEAST_SHARE = 0.25  # of the time in which a camera has to agree with the others
_UNITS = (1, 100, 1000)  # in a metre
_SIZES = 0.5, 1.45  # of people, over what a network takes them for; a child is taken for an adult
_MOST_GROUPS = 50
_MOST_DISCORD = 0.08  # metres


def _size(piece: Piece) -> float:
    return float(piece.tracklet.limbs.sizes.mean()) * len(piece.frames)


def check_agreement(windows: list[list[Group]], cameras: Sequence[Camera]) -> None:
    """A camera has to share its own largest person with another, or else see the main one."""
    agreed, compared, shown = np.zeros((3, len(cameras)))
    together = np.zeros((len(cameras), len(cameras)))
    for groups in windows:
        views = {piece.tracklet.view for group in groups for piece in group}
        matched = [group for group in groups if len(group) > 1]
        main = max(matched, key=lambda group: sum(map(_size, group)), default=[])
        for group in matched:
            members = [piece.tracklet.view for piece in group]
            together[np.ix_(members, members)] += 1
        for view in views:
            own = [(p, group) for group in groups for p in group if p.tracklet.view == view]
            _, largest = max(own, key=lambda pair: _size(pair[0]))
            agreed[view] += len(largest) > 1 or any(group is main for _, group in own)
            compared[view] += len(views) > 1
            shown[view] += 1
    names = np.array([camera.name for camera in cameras])
    empty = ", ".join(names[shown == 0])
    if not compared.any():
        raise InputError(
            "No two cameras show anyone at the same time."
            + f" Nobody was found in camera {empty}." * bool(empty)
        )
    _refuse(names[agreed < _LEAST_SHARE * compared])
    # Two exchanged videos may agree with each other, on a mirror image of the scene.
    _, sets = connected_components(together)
    used = together.diagonal() > 0
    _refuse(names[used & (sets != np.bincount(sets).argmax())])
    if empty:
        warnings.warn(f"Nobody was found in camera {empty}.", stacklevel=2)


def discord(
    points: np.ndarray, own: np.ndarray, rays: np.ndarray, misses: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """How far each view (T, C) is from the triangulated limbs (T, 12, 3), in metres, or NaN.

    It is the geometric mean of how far its rays miss them, and how far their depths are from those
    in its ``own`` 3D pose (T, 12, C, 3). With a wrong camera, either alone may be small by chance,
    and with a hard pose, either may be large.
    """
    shares = weights / (weights.sum(1, keepdims=True) + 1e-9)
    count = (weights.sum(1) > 1).sum(1, keepdims=True).clip(2)
    # The points take up three of the rays' degrees of freedom.
    across = (shares * misses).sum(1) * np.sqrt(2 * count / (2 * count - 3))
    sight = rays.mean(1, keepdims=True)
    found, expected = (points[:, :, None] * sight).sum(3), (own * sight).sum(3)
    along = []
    for depths in (expected, -expected[:, np.arange(len(LIMB_NAMES)) ^ 1]):  # or turned around
        errors = found - depths
        along.append((shares * np.abs(errors - (shares * errors).sum(1, keepdims=True))).sum(1))
    return np.where(weights.sum(1) > 1, np.sqrt(across * np.min(along, 0)), np.nan)


def check_discord(discords: np.ndarray, cameras: Sequence[Camera]) -> None:
    """Refuse the cameras whose ``discord`` (N, C), over all people, is large most of the time."""
    wrong = (discords > _MOST_DISCORD).sum(0) > (discords <= _MOST_DISCORD).sum(0)
    _refuse(np.array([camera.name for camera in cameras])[wrong])


def _refuse(names: np.ndarray) -> None:
    if len(names):
        raise InputError(
            f"The view of camera {', '.join(names)} does not agree with the others. Check that "
            "each video is that camera's, of the same take, and starts within two seconds of the "
            "others, and that no camera has moved since the calibration."
        )


def units_per_metre(windows: list[list[Group]], times: np.ndarray) -> int:
    """The calibration's unit, from the size that it gives people. The file does not state it."""
    matched = [group for groups in windows for group in groups if len(group) > 1]
    scales, names = [], set()
    for group in matched[:: max(len(matched) // _MOST_GROUPS, 1)]:
        for a, b in combinations(group, 2):
            if len(frames := np.intersect1d(a.frames, b.frames)):
                pair = a.tracklet, b.tracklet
                scales.append(scales_of(pair, [tracklet.at(times[frames]) for tracklet in pair]))
                names |= {tracklet.camera.name for tracklet in pair}
    scale = float(np.median(scales))
    for unit in _UNITS:
        if _SIZES[0] < scale / unit < _SIZES[1]:
            return unit
    raise InputError(
        f"The translations of cameras {', '.join(sorted(names))} make a metre about {scale:.3g} "
        "units long, judged by the people's size. Expected metres, centimetres or millimetres."
    )
