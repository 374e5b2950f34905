"""One shape for each person: proportions from the pictures, and a size."""

import numpy as np

from feater_mm.geometry.skeleton import NUM_BETAS
from feater_mm.motion.config import FitConfig
from feater_mm.motion.evidence import Evidence
from feater_mm.motion.figure import Figure, Motion
from feater_mm.motion.solver import NormalEquations
from feater_mm.motion.terms import Problem
from feater_mm.structures.track import map_arrays

_SAMPLES = 32  # frames
_INDEPENDENT = 4  # A network repeats its errors, so all frames together count as this many.
_STEPS = 3


def fit_shape(figure: Figure, motion: Motion, evidence: Evidence, config: FitConfig) -> Figure:
    """The shape near the figure's whose bones fit the observations best, in any pose.

    The frames' own unknowns are eliminated by Schur's complement. One camera cannot tell the size.
    """
    rows = np.unique(np.linspace(0, len(motion.centres) - 1, _SAMPLES).round().astype(int))
    motion, evidence = map_arrays(lambda array: array[rows], (motion, evidence))
    by_shape, first = figure.shape_offsets()[:, evidence.views.points], figure.betas
    share = _INDEPENDENT / max(len(rows), _INDEPENDENT)
    for _ in range(_STEPS):
        problem, equations = Problem(figure, motion, evidence, config), NormalEquations(len(rows))
        directions, residuals = problem.reprojection(problem.points())
        own = problem.seen_jacobian(directions)
        equations.add(own, residuals)
        problem.add_pose(equations)
        moves = np.tensordot(motion.rotations, by_shape, ((1, 3), (2, 3)))  # (T, 3, 10, N)
        moves = np.tile(moves, directions.shape[2] // moves.shape[3])
        shared = (moves * directions[:, :, None]).sum(1)
        coupling = own @ shared.swapaxes(1, 2)
        solved = np.linalg.solve(equations.blocks[0], np.dstack([coupling, equations.gradient]))
        direct = shared @ np.dstack([shared.swapaxes(1, 2), residuals])
        reduced = share * (direct - coupling.swapaxes(1, 2) @ solved).sum(0)
        change = -np.linalg.solve(
            reduced[:, :-1] + np.eye(NUM_BETAS), reduced[:, -1] + figure.betas - first
        )
        problem.move(-solved @ np.append(change, 1))
        motion, figure = problem.motion, Figure(figure.body, figure.betas + change)
    return figure


def resized(figure: Figure, stature: float) -> Figure:
    """The shape of this height whose proportions are nearest to the figure's."""
    directions = figure.body.point_shapedirs.double().numpy()
    directions = (directions - directions.mean(0)).reshape(-1, NUM_BETAS)
    centred = (figure.rest - figure.rest.mean(0)).ravel()
    # The ridge keeps components out that hardly move the skeleton, and would deform the skin.
    normal = directions.T @ directions + 0.03**2 * np.eye(NUM_BETAS)
    growth = np.linalg.solve(normal, directions.T @ centred)
    slope = (Figure(figure.body, figure.betas + 0.05 * growth).stature - figure.stature) / 0.05
    if slope < 0.2 * figure.stature:  # This body's shapes are all of one size.
        return figure
    for _ in range(2):
        figure = Figure(figure.body, figure.betas + growth * (stature - figure.stature) / slope)
    return figure
