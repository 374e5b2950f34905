"""Find the floor under a fixed camera, from how people stand and where they put their feet."""

from dataclasses import replace

import numpy as np
import torch
from scipy.optimize import least_squares

from feater_mm.body import Body
from feater_mm.geometry.camera import UPRIGHT_FROM_CAM
from feater_mm.geometry.rotations import swing
from feater_mm.geometry.skeleton import NUM_JOINTS, NUM_ROTATIONS, POINT
from feater_mm.structures.clip import Clip, as_batch

_ANKLES = ("left_ankle", "right_ankle")
FEET = [POINT[name] for name in (*_ANKLES, "left_foot", "right_foot")]
_UP = np.array([0, 1.0, 0])
_TRUSTED_SPREAD = 0.7  # metres that feet must cover before they tilt the floor as much as posture
_OFF_THE_FLOOR = 0.1  # metres from which a foot counts as an outlier, as in a jump


def standing_body(body: Body, betas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The vertices (V, 3) and joints (29, 3) at rest, with the soles on y = 0."""
    posed = body(torch.eye(3).expand(1, NUM_ROTATIONS, 3, 3), as_batch(betas))
    vertices, points = (part[0].double().numpy() for part in posed)
    sole = vertices[:, 1].min() * _UP
    return vertices - sole, points[:NUM_JOINTS] - sole


def find_floor(clip: Clip) -> Clip:
    """The clip with its camera placed in a world whose origin is on the floor, among the people.

    The camera looks along the world's -z. A clip that has a floor, or no meshes, stays as it is.
    """
    body = clip.model.body
    if body is None or clip.camera.world_from_cam is not None:
        return clip
    world_from_cam = np.eye(4)
    world_from_cam[:3, :3] = upright = UPRIGHT_FROM_CAM.numpy()
    if clip.tracks:
        ankles = [clip.model.keypoint_names.index(name) for name in _ANKLES]
        joints, heights, scores = [], [], []
        for track in clip.tracks:
            assert track.poses is not None
            joints.append(track.poses.joints.astype(float) @ upright.T)
            _, rest = standing_body(body, track.poses.betas.mean(0))
            heights.append(np.tile(rest[FEET, 1], (len(track), 1)))
            scores.append(track.observations[0].keypoint_scores[:, ankles].min(1))
        shows_feet = np.concatenate(scores) > 0.5
        rows = shows_feet if shows_feet.any() else slice(None)
        rotation, shift = _level(np.concatenate(joints)[rows], np.concatenate(heights)[rows])
        world_from_cam[:3] = np.column_stack([rotation @ upright, shift])
    camera = replace(clip.camera, world_from_cam=np.tile(world_from_cam, (len(clip.times), 1, 1)))
    return replace(clip, cameras=(camera, *clip.cameras[1:]))


def turning_up(direction: np.ndarray) -> np.ndarray:
    """The shortest rotation (..., 3, 3) that turns a direction (..., 3) onto y."""
    return swing(torch.tensor(direction), torch.tensor(_UP)).numpy()


def _level(joints: np.ndarray, foot_heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rotation and shift that put the floor under poses (N, 29, 3) at y = 0.

    Args:
        foot_heights: (N, 4) how far each of ``FEET`` is above the floor when standing.
    """
    # People balance over their feet, so on average they point up.
    axes = joints[:, POINT["neck"]] - joints[:, FEET].mean(1)
    axes = axes[axes[:, 1] > 0.75 * np.linalg.norm(axes, axis=1)]
    rotation = turning_up(np.median(axes, 0) if len(axes) else _UP)

    def lower_soles(rotation: np.ndarray) -> np.ndarray:
        soles = joints[:, FEET] @ rotation.T - foot_heights[..., None] * _UP
        return soles[np.arange(len(soles)), soles[..., 1].argmin(1)]

    # Where they also walk about, their feet show the floor itself.
    soles = lower_soles(rotation)
    x, y, z = (soles - np.median(soles, 0)).T

    def residuals(plane: np.ndarray) -> np.ndarray:
        """Heights over the plane under a Cauchy loss, then a plain prior against tilting it."""
        heights = (y - plane[0] * x - plane[1] * z - plane[2]) / _OFF_THE_FLOOR
        robust = _OFF_THE_FLOOR * np.sign(heights) * np.sqrt(np.log1p(heights**2) / len(y))
        return np.concatenate([robust, _TRUSTED_SPREAD * plane[:2]])

    slope_x, slope_z, _ = least_squares(residuals, np.zeros(3)).x
    rotation = turning_up(np.array([-slope_x, 1, -slope_z])) @ rotation
    return rotation, -np.median(lower_soles(rotation), 0)
