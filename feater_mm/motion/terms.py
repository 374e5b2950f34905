"""The terms of the fit's energy, and the Gauss-Newton steps that lower their sum."""

from functools import cached_property
from operator import itemgetter

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import minimum_filter1d
from scipy.spatial.transform import Rotation

from feater_mm.geometry.skeleton import POINT
from feater_mm.motion.config import FitConfig
from feater_mm.motion.evidence import Evidence, Support
from feater_mm.motion.figure import (
    LEADS,
    MEMBERS,
    SEGMENT,
    SEGMENT_OF,
    SIDES,
    SOLES,
    Figure,
    Motion,
    both,
)
from feater_mm.motion.filters import cauchy, charbonnier, rate_of, second_difference, usual_step
from feater_mm.motion.solver import UNKNOWNS, NormalEquations, point_jacobian
from feater_mm.structures.track import map_arrays

_WINDOW, _LOOK_AHEAD = 8.0, 1.0  # seconds that are solved at once, and the part solved again
_MOST_FRAMES = 960
_NEAR = 0.1  # metres from a camera, within which nothing is seen
_LONGEST_TURN = 0.6  # radians in one step
_SETTLING = 0.02  # seconds at either end of a stance
_CLEARANCE = 0.03  # metres from a joint to the floor, where someone kneels or lies
_UNDERSIDE = [0, POINT["head"], *both("knee"), *both("wrist")]
_UP = np.array([0, 1.0, 0])

# Parent, child, and the axis at rest that a hinge bends about.
_JOINTS = [("pelvis", "chest", None), ("chest", "head", None)] + [
    joint
    for side, sign in zip(SIDES, (-1, 1), strict=True)
    for joint in (
        ("pelvis", f"{side}_thigh", None),
        (f"{side}_thigh", f"{side}_shin", (1, 0, 0)),
        (f"{side}_shin", f"{side}_foot", None),
        (f"{side}_arm", f"{side}_forearm", (0, sign, 0)),
    )
]


def rotation_vectors(matrices: np.ndarray) -> np.ndarray:
    """The axes times the angles (..., 3) of rotations that are well short of a half turn.

    SciPy's would check each matrix, which takes longer than the rest of a step.
    """
    sines = (matrices - matrices.swapaxes(-1, -2))[..., (2, 0, 1), (1, 2, 0)] / 2
    sine = np.sqrt(np.square(sines).sum(-1)) + 1e-12
    return sines * (np.arctan2(sine, (np.einsum("...ii", matrices) - 1) / 2) / sine)[..., None]


def _outer(vectors: np.ndarray) -> np.ndarray:
    return vectors[..., :, None] * vectors[..., None, :]


class Problem:
    """A stretch of frames, and its solution so far."""

    def __init__(
        self, figure: Figure, start: Motion, evidence: Evidence, config: FitConfig
    ) -> None:
        self.start, self.evidence, self.config = start, evidence, config
        self.seen = slice(len(evidence.views.points))
        self.soles = slice(self.seen.stop, self.seen.stop + SOLES.size)
        self.underside = slice(self.soles.stop, None)
        offsets = figure.offsets[[*evidence.views.points, *SOLES.flat, *_UNDERSIDE]]
        parts = start.rotations @ offsets.transpose(1, 2, 0).astype(np.float32)
        # Each segment's part (T, segments, 3, N) of each point.
        self.levers = np.stack([parts[:, own].sum(1) for own in MEMBERS], 1).astype(float)
        self.segments = start.rotations[:, LEADS].astype(float)
        self.centres = start.centres.copy()

    @property
    def motion(self) -> Motion:
        """The solution."""
        turns = self.segments @ np.linalg.inv(self.start.rotations[:, LEADS])
        return Motion(turns[:, SEGMENT_OF].astype(np.float32) @ self.start.rotations, self.centres)

    def step(self, held: int = 0) -> None:
        """One step. The robust losses enter as weights, from the errors before it."""
        equations = NormalEquations(len(self.centres))
        points = self.points()
        directions, residuals = self.reprojection(points)
        equations.add(self.seen_jacobian(directions), residuals)
        self.add_pose(equations)
        self._add_smoothness(equations)
        if (support := self.evidence.support) is not None:
            self._add_floor(equations, points, support)
            self._add_balance(equations, points, support)
        self.move(equations.solve(held))

    def move(self, step: np.ndarray) -> None:
        """Apply a step (T, UNKNOWNS)."""
        vectors = step[:, 3:].reshape(-1, 3)
        lengths = np.sqrt(np.square(vectors).sum(1, keepdims=True))
        turns = Rotation.from_rotvec(vectors / (lengths / _LONGEST_TURN).clip(1)).as_matrix()
        turns = turns.reshape(self.segments.shape)
        self.levers, self.segments = turns @ self.levers, turns @ self.segments
        self.centres += step[:, :3]

    def points(self) -> np.ndarray:
        """The observed points, the soles and the underside (T, 3, N)."""
        return self.levers.sum(1) + self.centres[..., None]

    @cached_property
    def _depths(self) -> np.ndarray:
        """From each camera (T, C, 1), at the start. They turn angles into metres."""
        rows = self.evidence.views.cam_from_world[:, :, 2]
        return ((rows[..., :3] * self.start.centres[:, None]).sum(2) + rows[..., 3])[..., None]

    @cached_property
    def _blind_axes(self) -> np.ndarray:
        return self.evidence.views.blind_axes(self.start.centres)

    def reprojection(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weighted errors (T, R), and before them their gradients (T, 3, R) by the points."""
        views, config = self.evidence.views, self.config
        turn, shift = views.cam_from_world[..., :3], views.cam_from_world[..., 3:]
        in_cam = turn @ points[:, None, :, self.seen] + shift
        depths = in_cam[:, :, 2:].clip(_NEAR)
        slopes = in_cam[:, :, :2] / depths
        scale = (
            views.precision * self._depths.clip(_NEAR) / config.point * (in_cam[:, :, 2] > _NEAR)
        )
        errors = (slopes - views.slopes) * scale[:, :, None]
        robust = np.sqrt(cauchy(np.hypot(errors[:, :, 0], errors[:, :, 1]), config.outlier))
        axes = turn.transpose(0, 3, 1, 2)[..., None]  # (T, 3, C, 3, 1)
        directions = axes[:, :, :, :2] - slopes[:, None] * axes[:, :, :, 2:]
        directions *= ((robust * scale)[:, :, None] / depths)[:, None]
        count = len(points)
        return directions.reshape(count, 3, -1), (errors * robust[:, :, None]).reshape(count, -1)

    def seen_jacobian(self, directions: np.ndarray) -> np.ndarray:
        """The Jacobian of ``reprojection``'s errors."""
        repeats = directions.shape[2] // self.seen.stop
        return point_jacobian(np.tile(self.levers[..., self.seen], repeats), directions)

    def add_pose(self, equations: NormalEquations) -> None:
        """Stay near the network's pose, which knows depth where one picture leaves it open."""
        evidence, config = self.evidence, self.config
        errors = rotation_vectors(self.segments @ evidence.expected.swapaxes(2, 3))
        sizes = np.linalg.norm(errors, axis=2) / config.segment
        weights = evidence.trust * charbonnier(sizes / 2) / config.segment**2
        equations.add_turns(np.ones((len(errors), 1)), errors, weights)
        for parent_name, child_name, hinge in _JOINTS:
            parent, child = SEGMENT[parent_name], SEGMENT[child_name]
            bend = errors[:, child] - errors[:, parent]
            weights = np.broadcast_to(np.eye(3) / config.joint**2, (len(bend), 3, 3))
            if hinge:
                axis = self.segments[:, parent] @ hinge
                weights = weights + (np.eye(3) - _outer(axis)) / config.hinge**2
            equations.add_joint(parent, child, bend, weights)
            if child_name.endswith("shin"):  # Knees do not bend backwards.
                thigh, shin = self.segments[:, parent], self.segments[:, child, :, 1]
                flexion = np.arctan2(*((thigh[..., at] * shin).sum(1) for at in (2, 1)))
                backwards = ((flexion < 0) & (flexion > -1))[:, None, None] / config.hinge**2
                equations.add_joint(
                    parent, child, axis * flexion[:, None], backwards * _outer(axis)
                )
        # With nothing seen, the person stays where they were put.
        anchor = np.broadcast_to(np.eye(3), (len(errors), 3, 3))
        equations.add_shifts(np.ones((len(errors), 1)), np.zeros((len(errors), 3)), anchor)

    def _add_smoothness(self, equations: NormalEquations) -> None:
        evidence, config = self.evidence, self.config
        if len(evidence.times) < 3:
            return
        stencil = second_difference(evidence.times)
        turns = rotation_vectors(self.segments[1:] @ self.segments[:-1].swapaxes(2, 3))
        angular = stencil[:, 2, None, None] * turns[1:] - stencil[:, 0, None, None] * turns[:-1]
        allowed = config.turning + config.agility * evidence.angular_speeds[1:-1]
        robust = charbonnier(np.linalg.norm(angular, axis=2) / (2 * allowed))
        equations.add_turns(stencil, angular, robust / allowed**2)

        linear = np.einsum("tk,tck->tc", stencil, sliding_window_view(self.centres, 3, 0))
        allowed = np.tile(
            [config.sideways, config.upwards, config.sideways], (len(stencil), 1)
        ).astype(float)
        flying = np.zeros(len(stencil), bool)
        if evidence.support is not None:
            flying = evidence.support.falling[1:-1] > 0
            linear = linear + evidence.support.falling[1:-1, None] * _UP
            allowed[flying] = config.in_flight
        weights = np.eye(3) * (charbonnier(linear / (2 * allowed)) / allowed**2)[:, None]
        blind = self._blind_axes[1:-1] * (1, 0, 1)
        in_depth = charbonnier((linear * blind).sum(1) / (4 * config.in_depth)) / config.in_depth**2
        equations.add_shifts(stencil, linear, weights + in_depth[:, None, None] * _outer(blind))

        if evidence.support is not None:
            steps = np.diff(evidence.times)[:, None]
            velocities, weights = np.diff(self.centres, axis=0) / steps, 0.0
            for axes in (self._blind_axes[1:] * (1, 0, 1), _UP):
                speeds = (velocities * axes).sum(1) / config.unseen_speed
                held = ~evidence.support.feet_seen[1:] * cauchy(speeds, 2) / config.unseen_speed**2
                weights = weights + held[:, None, None] * _outer(axes)
            equations.add_shifts((-1, 1) / steps, velocities, np.asarray(weights))

    def _add_floor(self, equations: NormalEquations, points: np.ndarray, support: Support) -> None:
        config, count = self.config, len(points)
        planted = np.dstack([support.contacts, support.contacts.all(2)])  # as ``SOLES``
        soles, levers = points[..., self.soles], self.levers[..., self.soles]

        heights = soles[:, 1].reshape(planted.shape) - support.levels[..., None]
        lowest = heights == heights.min(2, keepdims=True)
        weights = planted * cauchy(heights / config.flat, 2) / config.flat**2
        weights += ((lowest & planted.any(2, keepdims=True)) | (heights < 0)) / config.sole**2
        adrift = ~planted.any((1, 2)) & (support.falling == 0)
        hovering = adrift[:, None, None] & (heights == heights.min((1, 2), keepdims=True))
        weights += hovering * cauchy(heights / config.hover, 2) / config.hover**2
        ground = support.levels.min(1, keepdims=True).clip(max=0)
        sunk = (points[:, 1, self.underside] - ground - _CLEARANCE).clip(max=0)
        roots = np.hstack([np.sqrt(weights).reshape(count, -1), (sunk < 0) / config.flat])
        jacobian = point_jacobian(
            self.levers[..., self.soles.start :], _UP[:, None] * roots[:, None]
        )
        equations.add(jacobian, roots * np.hstack([heights.reshape(count, -1), sunk]))

        axes = np.broadcast_to(np.eye(3).repeat(SOLES.size, 1), (count, 3, 3 * SOLES.size))
        still = (planted[1:] & planted[:-1]).reshape(count - 1, SOLES.size)
        # At a high frame rate, to stop within one frame would jolt the knee.
        steps, width = (
            np.diff(self.evidence.times),
            2 * int(_SETTLING / usual_step(self.evidence.times)) + 1,
        )
        slip = np.where(minimum_filter1d(still, width, 0), config.slip, config.settling)
        weights = np.tile(still / (slip * steps[:, None]) ** 2, 3)
        changes = np.diff(soles, axis=0).reshape(weights.shape)
        equations.add_changes(point_jacobian(np.tile(levers, 3), axes), changes, weights)

    def _add_balance(
        self, equations: NormalEquations, points: np.ndarray, support: Support
    ) -> None:
        """Who stands has their weight over their feet. That shows a lean towards the camera."""
        planted = np.any(support.contacts, 2)
        share = (planted[..., None] * (0.5, 0.5, 0)).reshape(len(points), -1)
        share /= planted.sum(1, keepdims=True).clip(1)
        soles = points[..., self.soles]
        lean = self.centres - (soles @ share[..., None])[..., 0]
        axes = self._blind_axes * (1, 0, 1)
        stance = np.abs(((soles[..., 1] - soles[..., 4]) * axes).sum(1)) * planted.all(1)
        speeds = np.linalg.norm(rate_of(self.evidence.times, self.start.centres), axis=1)
        allowed = self.config.balance + stance / 2 + 0.3 * speeds
        errors = (lean * axes).sum(1) / allowed
        standing = planted.any(1) & (lean[:, 1] > 3 * np.hypot(lean[:, 0], lean[:, 2]))
        roots = standing * np.sqrt(cauchy(errors, 2))
        levers = self.levers[..., self.soles] @ share[:, None, :, None]
        jacobian = -point_jacobian(levers, (axes * (roots / allowed)[:, None])[..., None])
        jacobian[:, :3] = 0  # A shift moves the feet too.
        equations.add(jacobian.reshape(-1, UNKNOWNS, 1), (roots * errors)[:, None])


def solve(
    figure: Figure, motion: Motion, evidence: Evidence, config: FitConfig, steps: int
) -> Motion:
    """The motion after so many steps. Windows that overlap bound the memory."""
    frames = min(round(_WINDOW / usual_step(evidence.times)), _MOST_FRAMES) + 4
    ahead = round(frames * _LOOK_AHEAD / _WINDOW)
    motion, start = map_arrays(np.copy, motion), 0
    while True:
        rows = slice(start, start + frames)
        own, known = map_arrays(itemgetter(rows), (motion, evidence))
        problem = Problem(figure, own, known, config)
        for _ in range(steps):
            problem.step(held=2 if start else 0)  # Two frames carry on the last window's velocity.
        solved = problem.motion
        motion.rotations[rows], motion.centres[rows] = solved.rotations, solved.centres
        if rows.stop >= len(motion.centres):
            return motion
        start = rows.stop - ahead - 2
