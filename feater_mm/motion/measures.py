"""How near a fitted motion is to the truth, and how still its feet are."""

import numpy as np
import roma
import torch

from feater_mm.motion.figure import both
from feater_mm.motion.filters import rate_of
from feater_mm.structures.clip import Clip, as_batch
from feater_mm.structures.track import Track


def aligned(found: np.ndarray, true: np.ndarray, scaled: bool = False) -> np.ndarray:
    """Points (..., 3) after the one turn and shift, and with ``scaled`` the one scale, that fit."""
    ours, theirs = (torch.tensor(a.reshape(-1, 3), dtype=torch.float64) for a in (found, true))
    turn, shift, *scale = roma.rigid_points_registration(ours, theirs, compute_scaling=scaled)
    return ((scale or [1])[0] * ours @ turn.T + shift).numpy().reshape(found.shape)


def path_error(found: np.ndarray, true: np.ndarray) -> float:
    """The pelvis's mean error over the distance that it travels, for joints (T, J, 3).

    The motion is turned and shifted once, and not scaled.
    """
    errors = np.linalg.norm(aligned(found, true)[:, 0] - true[:, 0], axis=1)
    return float(errors.mean() / np.linalg.norm(np.diff(true[:, 0], axis=0), axis=1).sum())


def tilt_error(clip: Clip, up_cam: np.ndarray) -> float:
    """The degrees between the world's y and the true "up", in the first frame's camera."""
    assert clip.camera.world_from_cam is not None
    return float(
        np.degrees(np.arccos(np.clip(clip.camera.world_from_cam[0, 1, :3] @ up_cam, -1, 1)))
    )


def foot_speeds(clip: Clip, track: Track) -> np.ndarray:
    """The mean speed (T, 2) of the ankle and the ball of the left and the right foot."""
    feet = clip.in_world(track).joints[:, [both("ankle"), both("foot")]].astype(float)
    return np.linalg.norm(rate_of(clip.times[track.frames], feet), axis=3).mean(1)


def sole_heights(clip: Clip, track: Track) -> np.ndarray:
    """The height (T, 2) of each foot's lowest vertex."""
    body, poses, heights = clip.model.body, clip.in_world(track), []
    assert body is not None
    feet = body.skin_weights[:, both("ankle")] + body.skin_weights[:, both("foot")] > 0.5
    for rotations, betas, joints in zip(poses.rotations, poses.betas, poses.joints, strict=True):
        skin = body(as_batch(rotations), as_batch(betas)).vertices[0, :, 1]
        heights.append([float(skin[own].min()) + joints[0, 1] for own in feet.T])
    return np.array(heights)


def reprojection_error(clip: Clip, track: Track) -> float:
    """The mean distance from the limbs' joints to where the network saw them, in box sizes."""
    assert track.poses is not None
    seen = track.observations[0]
    limbs = [at for part in ("shoulder", "elbow", "wrist", "knee", "ankle") for at in both(part)]
    pixels = track.poses.joints[:, limbs] @ clip.camera.intrinsics_at(track.frames).swapaxes(1, 2)
    errors = np.linalg.norm(pixels[..., :2] / pixels[..., 2:] - seen.points_img[:, limbs], axis=2)
    errors /= (seen.box[:, 2:] - seen.box[:, :2]).max(1, keepdims=True)
    return float(np.average(errors, weights=seen.point_scores[:, limbs]))
