"""Which way is up, and how long the lens is, from posture, footprints and straight edges."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from feater_mm.geometry.skeleton import POINT
from feater_mm.motion.actor import Actor
from feater_mm.motion.contacts import stances_of
from feater_mm.motion.figure import SOLES, both
from feater_mm.motion.filters import cauchy, local_mean, rate_of, usual_step
from feater_mm.motion.floor import turning_up
from feater_mm.motion.ground import tolerance
from feater_mm.motion.panning import is_moving, refocused
from feater_mm.motion.vanishing import Edges, Plumb, find_focal, find_plumb, unit
from feater_mm.structures.camera import Camera

_UP = np.array([0, 1.0, 0])
_MOST_ACTORS, _MOST_SAMPLES = 12, 60
# Standard deviations
_LEAN_SEEN, _LEAN_IN_DEPTH, _LEAN_SEATED = np.radians([2.0, 7.0, 12.0])
_CAMERA_ROLL, _CAMERA_PITCH = np.radians([8.0, 20.0])
_FOOTPRINT, _FOOTPRINT_SHARE = 0.015, 0.025  # metres, and of the camera's height
_STATURE = 0.06  # the logarithm of a person's
_FOCAL = 0.25  # the logarithm of an assumed one
_STRIDE, _STRIDE_METRES = 0.12, 0.3  # of the travel in depth that the legs account for
_INDEPENDENT = 8  # footprints of one person, at most
_DRIFT_TIME = 8.0  # seconds


def _robust(errors: np.ndarray, scale: float = 2.0) -> np.ndarray:
    """Residuals (..., R) whose squares sum to Cauchy's loss of their length."""
    squared = np.square(errors).sum(-1, keepdims=True) / scale**2 + 1e-12
    return errors * np.sqrt(np.log1p(squared) / squared)


def _posture(actor: Actor) -> tuple[np.ndarray, np.ndarray]:
    """The way that the body points (T, 3), and whether it stands on its feet (T,)."""
    feet, pelvis, neck = actor.at(SOLES[:, :2]), *actor.at([0, POINT["neck"]]).swapaxes(0, 1)
    trunk = unit(neck - pelvis)
    feet = feet.mean(2)
    # The weight is on the lower foot, or on both.
    drops = ((pelvis[:, None] - feet) * unit(trunk + _UP)[:, None]).sum(2)
    shares = np.exp((drops - drops.max(1, keepdims=True)) / 0.15) ** 2
    axes = actor.motion.centres - (feet * shares[..., None]).sum(1) / shares.sum(1, keepdims=True)
    leg = actor.figure.rest[0, 1] - actor.figure.rest[both("heel")[0], 1]
    standing = actor.feet_seen & (np.linalg.norm(pelvis[:, None] - feet, axis=2).max(1) > 0.8 * leg)
    return np.where(standing[:, None], unit(axes), trunk), standing


def _turned(camera: Camera, turn: np.ndarray) -> Camera:
    assert camera.world_from_cam is not None
    world_from_cam = camera.world_from_cam.copy()
    world_from_cam[:, :3] = turn @ world_from_cam[:, :3]
    return replace(camera, world_from_cam=world_from_cam)


def roughly_level(camera: Camera, times: np.ndarray, actors: Sequence[Actor]) -> Camera:
    """The camera in a world where people stand upright on average. That needs no contacts."""
    sums, steppers = np.zeros((len(times), 3)), np.zeros(3)
    for actor in actors:
        axes, standing = _posture(actor)
        sums[actor.track.frames] += axes * ((axes[:, 1] > 0.6) * (0.1 + standing))[:, None]
        steppers += axes[standing & (np.ptp(actor.motion.centres, axis=0).max() > 1)].sum(0)
    # People who all lie flat and yet get somewhere were filmed with the camera on its side.
    total = (
        sums.sum(0) if np.linalg.norm(sums.sum(0)) > 0.2 * np.linalg.norm(steppers) else steppers
    )
    up = unit(total + 1e-6 * _UP)
    if is_moving(camera) and np.ptp(times) > 2 * _DRIFT_TIME:  # The turns add up their errors.
        return _turned(camera, turning_up(local_mean(times, sums, _DRIFT_TIME) + 1e-3 * up))
    return _turned(camera, turning_up(up))


def _sampled(rows: np.ndarray) -> np.ndarray:
    return rows[:: len(rows) // _MOST_SAMPLES + 1]


def _flights(places: np.ndarray) -> list[np.ndarray]:
    """Footprints (N, 3) in a row, split at each step up or down, which is no slope of the floor."""
    steps, least = np.diff(places, axis=0), tolerance(np.median(places[:, 1]))
    rises = steps[:, 1]
    for _ in range(4):
        weighted = steps[:, ::2].T * cauchy(rises / least) ** 2
        normal = weighted @ steps[:, ::2] + (least / _LEAN_IN_DEPTH / 2) ** 2 * np.eye(2)
        rises = steps[:, 1] - steps[:, ::2] @ np.linalg.solve(normal, weighted @ steps[:, 1])
    return np.split(places, np.flatnonzero(np.abs(rises) > least) + 1)


class _Cues:
    """The residuals of one hypothesis: a tilt, a focal length, a floor, and each actor's level."""

    def __init__(
        self, camera: Camera, actors: Sequence[Actor], contacts: Sequence[np.ndarray]
    ) -> None:
        assert camera.world_from_cam is not None
        self.right, _, self.axis = camera.world_from_cam[0, :3, :3].T
        self.refocus = camera.focal_source == "assumed" and not is_moving(camera)
        self.postures, self.footprints, self.focals = [], list[np.ndarray](), [(0.0, _FOCAL)]
        for actor, planted in zip(actors, contacts, strict=True):
            rays = actor.motion.centres - camera.world_from_cam[actor.track.frames, :3, 3]
            axes, standing = _posture(actor)
            upright = axes[:, 1] > 0.7
            standing &= upright
            rows = standing if standing.mean() > 0.1 else upright
            if rows.any():
                axes = unit(local_mean(actor.times, axes, 0.5, rows.astype(float)))
                spread = (_LEAN_SEEN, _LEAN_IN_DEPTH) if rows is standing else (_LEAN_SEATED,) * 2
                worth = min(rows.sum() * usual_step(actor.times), 1)
                own = _sampled(np.flatnonzero(rows))
                scale = np.sqrt(worth / len(own)) / np.array(spread)
                self.postures.append((unit(rays[own]), axes[own], scale))
            if stances := stances_of(actor, planted):
                self.footprints += map(_sampled, _flights(np.array([s.place for s in stances])))
                self._add_stride(actor, planted)
        self.footprints = sorted(self.footprints, key=len, reverse=True)[:_MOST_ACTORS]
        edges = Edges.of(camera)
        self.plumb: Plumb | None = find_plumb(edges, _UP)
        if self.plumb and self.refocus and (found := find_focal(edges, self.plumb, self.axis)):
            self.focals.append(found)

    def _add_stride(self, actor: Actor, planted: np.ndarray) -> None:
        """Who walks towards the camera grows by as much as their steps bring them nearer."""
        counts = planted.sum((1, 2))
        body = rate_of(actor.times, actor.motion.centres) @ self.axis
        feet = (rate_of(actor.times, actor.at(SOLES[:, :2])) @ self.axis * planted).sum((1, 2))
        heading = np.sign(local_mean(actor.times, body, 0.5)) * (counts > 0)
        heading *= np.abs(local_mean(actor.times, body, 0.5)) > 0.3
        step = usual_step(actor.times)
        seen, stepped = heading @ body * step, heading @ (body - feet / counts.clip(1)) * step
        # A network flattens a pose in depth, so steps that seem too short show nothing.
        if stepped > seen > 2 * _STRIDE_METRES:
            self.focals.append((np.log(stepped / seen), _STRIDE + _STRIDE_METRES / stepped))

    def start(self, up: np.ndarray) -> np.ndarray:
        levels = [np.median(places @ up) for places in self.footprints]
        return np.array([up[0] / up[1], up[2] / up[1], 0, np.median(levels or 0), *levels])

    def __call__(self, unknowns: np.ndarray) -> np.ndarray:
        tilt_x, tilt_z, log_focal, floor, *levels = unknowns
        up, factor = unit(np.array([tilt_x, 1, tilt_z])), np.exp(log_focal * self.refocus)
        stretch = np.eye(3) + (factor - 1) * np.outer(self.axis, self.axis)
        parts = [
            _robust(
                np.array([[up @ self.right / _CAMERA_ROLL], [up @ self.axis / _CAMERA_PITCH]]), 1
            )
        ]
        parts += [_robust(np.array([(log_focal - mean) / spread])) for mean, spread in self.focals]
        share = min(2 / max(len(self.postures), 1), 1) ** 0.5  # A network leans everyone alike.
        for rays, axes, scale in self.postures:
            normals = unit(np.cross(rays @ stretch, axes @ stretch))
            leans = normals @ up, unit(rays @ stretch) @ up - (rays * axes).sum(1)
            parts.append(share * _robust((np.stack(leans, 1) * scale).T, 3))
        for places, level in zip(self.footprints, levels, strict=True):
            height = abs(np.median(places[:, 1]))
            errors = (places @ stretch @ up - level) / (_FOOTPRINT + _FOOTPRINT_SHARE * height)
            parts.append(_robust(errors[:, None], 1.5) * min(_INDEPENDENT / len(errors), 1) ** 0.5)
            parts.append(_robust(np.array([level - floor]) / (0.03 + _STATURE * height), 1))
        if self.plumb:
            parts.append(_robust(self.plumb.whitening @ unit(np.linalg.solve(stretch, up))))
        return np.concatenate([part.ravel() for part in parts])


def level(camera: Camera, actors: Sequence[Actor], contacts: Sequence[np.ndarray]) -> Camera:
    """The camera of a roughly level world, turned so that y is up, and with its focal refined."""
    longest = np.argsort([-len(actor.times) for actor in actors])[:_MOST_ACTORS]
    cues = _Cues(camera, [actors[at] for at in longest], [contacts[at] for at in longest])
    starts = [_UP, cues.plumb.up] if cues.plumb else [_UP]
    fits = [least_squares(cues, cues.start(up), ftol=1e-4) for up in starts]
    tilt_x, tilt_z, log_focal = min(fits, key=lambda fit: fit.cost).x[:3]
    camera = refocused(camera, float(np.exp(log_focal * cues.refocus)))
    camera = _turned(camera, turning_up(np.array([tilt_x, 1, tilt_z])))
    assert camera.world_from_cam is not None
    # The picture's right-hand side is the world's x.
    x, _, z = unit(camera.world_from_cam[0, :3, 0] * (1, 0, 1) + (1e-6, 0, 0))
    return _turned(camera, np.array([[x, 0, z], [0, 1, 0], [-z, 0, x]]))
