"""A BVH file per track: metres, y up, at a constant rate from the track's first frame."""

import warnings
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from feater_mm.geometry.skeleton import NUM_ROTATIONS, PARENTS
from feater_mm.outputs.naming import ResultFolder
from feater_mm.outputs.rig import BONE_NAMES, Rig
from feater_mm.outputs.target import Target
from feater_mm.structures.clip import Clip
from feater_mm.utils.atomic import atomic_write

_TURNS = "Zrotation Xrotation Yrotation"


def _children(joint: int) -> list[int]:
    return [child for child, parent in enumerate(PARENTS) if parent == joint]


def _depth_first(joint: int = 0) -> list[int]:
    below = (child for child in _children(joint) if child < NUM_ROTATIONS)
    return [joint, *(other for child in below for other in _depth_first(child))]


def _hierarchy(offsets: np.ndarray, joint: int = 0) -> Iterator[str]:
    is_end = joint >= NUM_ROTATIONS
    yield "End Site" if is_end else f"{'JOINT' if joint else 'ROOT'} {BONE_NAMES[joint]}"
    yield "{"
    # Readers disagree on whether the root's position adds to its offset, so that is zero.
    yield "\tOFFSET {:.6f} {:.6f} {:.6f}".format(*offsets[joint] * bool(joint))
    if not is_end:
        yield (
            f"\tCHANNELS 3 {_TURNS}"
            if joint
            else f"\tCHANNELS 6 Xposition Yposition Zposition {_TURNS}"
        )
    for child in _children(joint):
        yield from (f"\t{line}" for line in _hierarchy(offsets, child))
    yield "}"


def _degrees(rotations: np.ndarray) -> np.ndarray:
    """Euler angles (T, 24, 3) without jumps, which would spin a limb between frames."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Gimbal lock")  # The rotation is right all the same.
        angles = Rotation.from_matrix(rotations.reshape(-1, 3, 3)).as_euler("ZXY", degrees=True)
    angles = angles.reshape(len(rotations), -1, 3)
    for before, now in pairwise(angles):
        steps = (np.array([now, now * (1, -1, 1) + 180]) - before + 180) % 360 - 180
        now[:] = before + steps[np.abs(steps).sum(2).argmin(0), np.arange(len(now))]
    return angles


def write(clip: Clip, target: Target) -> Path | None:
    """``<stem>/track_<id>.bvh``."""
    step, folder = clip.frame_time, ResultFolder(target.stem, clip.source)
    folder.clear("bvh")
    for rig in (Rig.of(clip, track) for track in clip.tracks):
        count = round(np.ptp(rig.times) / step) + 1
        rotations, pelvis = rig.at(rig.times[0] + step * np.arange(count))
        header = ["HIERARCHY", *_hierarchy(rig.offsets), "MOTION"]
        header += [f"Frames: {count}", f"Frame Time: {step:.8f}"]
        values = np.hstack([pelvis, _degrees(rotations)[:, _depth_first()].reshape(count, -1)])
        with atomic_write(folder.add(f"track_{rig.track_id}.bvh")) as file:
            np.savetxt(file, values, "%.5f", header="\n".join(header), comments="")
    return target.stem if clip.tracks else None
