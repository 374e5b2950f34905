"""A camera's turning and zoom, and with them its focal length, from the background's motion."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import median_filter
from scipy.spatial.transform import Rotation

from feater_mm.geometry.camera import UPRIGHT_FROM_CAM
from feater_mm.motion.filters import cauchy, local_mean, spans
from feater_mm.structures.camera import Camera

_NOISE = 5e-4  # of a match, in the picture's longer sides
_LEAST_TURN = 0.003  # radians over a whole shot, below which the camera is fixed
_LEAST_ZOOM, _MOST_ZOOM = 0.1, 2.0  # logarithms, over a whole shot
_FOCAL_FACTORS = np.geomspace(0.45, 5, 22)
_FOCAL_STEPS = 40  # the largest, which show the focal length best
_PARALLAX = 0.1  # the share of the flow that turning and zoom may leave unexplained
_FEW_CORNERS = 18, 30
_LONGEST_LOSS = 0.5  # seconds
_AT_ONCE = 2000  # frames


def _fit_steps(
    matches: np.ndarray, valid: np.ndarray, focals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each step's rotation vector and log zoom (S, 4), and each match's error (S, N).

    Args:
        matches: (S, N, 2, 2) about the principal point, in the unit of ``focals`` (S,).
    """
    (x, y), flow = np.moveaxis(matches.mean(2), 2, 0), matches[:, :, 1] - matches[:, :, 0]
    f = focals[:, None]
    across, down = (x * y / f, -f - x * x / f, y, x), (f + y * y / f, -x * y / f, -x, y)
    design = np.concatenate([np.stack(across, 2), np.stack(down, 2)], 1)
    flow, weights = flow.swapaxes(1, 2).reshape(len(flow), -1, 1), valid.astype(float)
    for tolerance in (8, 4, 2, 1, 1):
        weighted = design.swapaxes(1, 2) * np.tile(weights, 2)[:, None]
        steps = np.linalg.solve(weighted @ design + 1e-6 * np.eye(4), weighted @ flow)
        errors = np.linalg.norm((design @ steps - flow).reshape(len(flow), 2, -1), axis=1)
        weights = valid * cauchy(errors / _NOISE, tolerance) ** 2
    return steps[..., 0], errors


def _focal_factor(matches: np.ndarray, valid: np.ndarray, focals: np.ndarray) -> float:
    """A wide lens that turns moves the picture's edges faster than its middle."""
    flows = (np.linalg.norm(matches[:, :, 1] - matches[:, :, 0], axis=2) * valid).sum(1)
    rows = np.argsort(-flows)[:_FOCAL_STEPS]
    fits = [_fit_steps(matches[rows], valid[rows], k * focals[rows])[1] for k in _FOCAL_FACTORS]
    errors = np.array(fits)[:, valid[rows]]
    noise = max(float(np.median(errors, 1).min()), _NOISE / 5)
    if noise > _PARALLAX * flows[rows].sum() / valid[rows].sum():  # Parallax, or too little motion.
        return 1.0
    # Neighbouring steps follow the same corners, and repeat their errors.
    costs = 60 * np.log1p(np.square(errors / (2 * noise))).mean(1) + np.log(_FOCAL_FACTORS) ** 2
    chances = np.exp(2 * (costs.min() - costs))
    return float(np.exp(np.average(np.log(_FOCAL_FACTORS), weights=chances)))


def _despiked(steps: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Steps (F, 4) that few corners measured give way to their neighbours'."""
    doubt = np.interp(counts, _FEW_CORNERS, (1, 0))[:, None]
    return steps + doubt * (median_filter(steps, (7, 1), mode="mirror") - steps)


def is_moving(camera: Camera) -> bool:
    """Whether the camera's pose or zoom changes."""
    assert camera.world_from_cam is not None
    return bool(camera.zoom is not None or np.ptp(camera.world_from_cam, axis=0).any())


def follow_camera(camera: Camera, times: np.ndarray) -> Camera:
    """One shot's camera in a world that does not turn with it, and is upright at first."""
    world_from_cam = np.tile(np.eye(4), (len(times), 1, 1))
    world_from_cam[:, :3, :3] = UPRIGHT_FROM_CAM.numpy()
    fixed = replace(camera, world_from_cam=world_from_cam.copy(), zoom=None)
    shown = [background.matches for background in camera.backgrounds]
    moved = {at: own for at, own in enumerate(shown) if at and own is not None and len(own)}
    # Where the background was lost for a moment, the camera went on as before and after.
    lost = np.array([own is not None and not len(own) for own in shown])
    brief = [rows for rows in spans(lost) if rows.start and np.ptp(times[rows]) < _LONGEST_LOSS]
    if not moved:
        return fixed
    frames, side = np.array(list(moved)), max(camera.size)
    counts = np.array([len(own) for own in moved.values()])
    valid = np.arange(counts.max()) < counts[:, None]
    matches = np.zeros((*valid.shape, 2, 2), np.float32)
    matches[valid] = (np.concatenate(list(moved.values())) - camera.intrinsics[:2, 2]) / side

    def steps_of(zoom: np.ndarray) -> tuple[np.ndarray, float]:
        steps, errors = np.zeros((len(times), 4)), []
        for rows in np.array_split(np.arange(len(frames)), len(frames) // _AT_ONCE + 1):
            focals = camera.focal / side * zoom[frames[rows]]
            steps[frames[rows]], own = _fit_steps(matches[rows], valid[rows], focals)
            errors.append(own[valid[rows]])
        for gap in brief:
            steps[gap] = (steps[gap.start - 1] + steps[min(gap.stop, len(steps) - 1)]) / 2
        steps[frames] = _despiked(steps[frames], counts)
        return steps, float(np.median(np.concatenate(errors)))

    steps, _ = steps_of(np.ones(len(times)))
    log_zoom = local_mean(times, steps[:, 3].cumsum(), 0.1)
    zooms = _LEAST_ZOOM < np.ptp(log_zoom) < _MOST_ZOOM
    zoom = np.exp(log_zoom - log_zoom[0]) if zooms else np.ones(len(times))
    # Shadows and changes of exposure shift a fixed camera's corners now and then.
    least = _LEAST_TURN * (1 if len(frames) > len(times) / 4 else 5 + np.sqrt(len(frames)) / 4)
    if not zooms and np.ptp(steps[:, :3].cumsum(0), axis=0).max() < least:
        return fixed
    if camera.focal_source == "assumed":
        factor = _focal_factor(matches, valid, camera.focal / side * zoom[frames])
        camera = refocused(camera, factor)
    steps, error = steps_of(zoom)
    # A camera that moves forwards enlarges the background too, but not evenly.
    flow = np.median(np.linalg.norm(np.diff(matches[valid], axis=1), axis=2))
    if zooms and error > _PARALLAX * flow:
        zooms, (steps, _) = False, steps_of(np.ones(len(times)))
    turns = Rotation.from_rotvec(steps[:, :3]).as_matrix()
    for at in range(1, len(times)):
        world_from_cam[at, :3, :3] = world_from_cam[at - 1, :3, :3] @ turns[at]
    return replace(camera, world_from_cam=world_from_cam, zoom=zoom if zooms else None)


def refocused(camera: Camera, factor: float) -> Camera:
    """The camera with its focal length multiplied, unless by too little to be sure of."""
    if abs(np.log(factor)) < 0.04:
        return camera
    intrinsics = camera.intrinsics.copy()
    intrinsics[:2, :2] *= factor
    return replace(camera, intrinsics=intrinsics, focal_source="fitted")
