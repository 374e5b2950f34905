"""Find which way is up in a calibration, and where its floor is. The file states neither."""

from dataclasses import replace

import numpy as np

from feater_mm.fusion.rays import pose_of
from feater_mm.geometry.skeleton import POINT
from feater_mm.motion.floor import FEET, find_floor
from feater_mm.structures.clip import Clip

_ALIGNED = np.cos(np.radians(35))  # from an axis to where people or pictures point
_STEP = 0.6  # metres from the floor to someone's feet: either may be on a treadmill or a box
_AT_A_CAMERA = 0.3  # metres


def _stated(clip: Clip) -> np.ndarray | None:
    """The turn (4, 4) that makes y up, if one of the calibration's planes is the floor."""
    poses = np.array([pose_of(camera) for camera in clip.cameras])
    if np.linalg.norm(poses[:, :3, 3], axis=1).min() < _AT_A_CAMERA:  # as Anipose has it
        return None
    each = [clip.in_world(track).joints for track in clip.tracks]
    joints = np.concatenate(each)
    people = np.median(joints[:, POINT["neck"]] - joints[:, FEET].mean(1), 0)
    # People may lie, and cameras may be on their sides, so either can show the way.
    for up in (people, -poses[:, :3, 1].mean(0)):
        axis = int(np.abs(up).argmax())
        sign = np.sign(up[axis])
        feet = np.array([np.percentile((sign * own[..., axis]).min(1), 20) for own in each])
        if abs(up[axis]) > _ALIGNED * np.linalg.norm(up) and np.abs(feet).min() < _STEP:
            turn = np.eye(4)  # With z up, this gives Pose2Sim's own axes: y, z, x.
            turn[:3, :3] = np.roll(np.eye(3), 1 - axis, 0) * [[1], [sign], [sign]]
            return turn
    return None


def on_the_floor(clip: Clip) -> tuple[Clip, bool]:
    """The clip with y up and the floor at y = 0, and whether that floor is the calibration's."""
    stated = new_from_old = _stated(clip)
    if new_from_old is None:
        new_from_old = _from_people(clip)
    cameras = (replace(c, world_from_cam=new_from_old @ c.world_from_cam) for c in clip.cameras)
    return replace(clip, cameras=tuple(cameras)), stated is not None


def _from_people(clip: Clip) -> np.ndarray:
    alone = replace(clip, cameras=(replace(clip.camera, world_from_cam=None),))
    return pose_of(find_floor(alone).camera) @ np.linalg.inv(pose_of(clip.camera))
