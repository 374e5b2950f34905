"""The normal equations of one Gauss-Newton step over a stretch of frames.

A frame's unknowns are a shift of the centre of mass and a small turn of each segment, in the
world's axes. No term reaches further than two frames, so the matrix is banded, and its Cholesky
factor takes time in proportion to the frames.
"""

import numpy as np
from numpy.lib.stride_tricks import as_strided
from scipy.linalg import solveh_banded

from feater_mm.motion.figure import SEGMENT

UNKNOWNS = 3 + 3 * len(SEGMENT)
_BAND = 2 * UNKNOWNS + 3
_TURNS = np.arange(3, UNKNOWNS)


def turn_of(segment: int) -> slice:
    """A segment's three unknowns."""
    return slice(3 + 3 * segment, 6 + 3 * segment)


def point_jacobian(levers: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """How R points move along ``directions`` (T, 3, R), by each unknown: (T, UNKNOWNS, R).

    Args:
        levers: (T, segments, 3, R) each segment's part of each point.
    """
    rows = np.empty((len(levers), levers.shape[1] + 1, *levers.shape[2:]))
    rows[:, 0] = directions
    for axis in range(3):
        a, b = (axis + 1) % 3, (axis + 2) % 3
        np.multiply(levers[:, :, a], directions[:, None, b], rows[:, 1:, axis])
        rows[:, 1:, axis] -= levers[:, :, b] * directions[:, None, a]
    return rows.reshape(len(levers), UNKNOWNS, -1)


class NormalEquations:
    """Sums terms of the form weight * (residual + jacobian . step) ** 2."""

    def __init__(self, frames: int) -> None:
        # Each frame's rows of the matrix, from its diagonal block to the right.
        self._rows = np.zeros((frames, UNKNOWNS, UNKNOWNS + _BAND))
        self.blocks = [self._rows[..., at * UNKNOWNS :][..., :UNKNOWNS] for at in range(3)]
        self.gradient = np.zeros((frames, UNKNOWNS))

    def add(self, jacobian: np.ndarray, residuals: np.ndarray) -> None:
        """Residuals (T, R) within each frame, already weighted, as is their Jacobian."""
        self.blocks[0] += jacobian @ jacobian.swapaxes(1, 2)
        self.gradient += (jacobian @ residuals[..., None])[..., 0]

    def add_changes(self, jacobian: np.ndarray, changes: np.ndarray, weights: np.ndarray) -> None:
        """The changes (T - 1, R) from each frame to the next, of values with this Jacobian."""
        before, after = jacobian[:-1] * weights[:, None], jacobian[1:] * weights[:, None]
        around = np.pad(weights, ((1, 0), (0, 0))) + np.pad(weights, ((0, 1), (0, 0)))
        self.blocks[0] += (jacobian * around[:, None]) @ jacobian.swapaxes(1, 2)
        self.blocks[1][:-1] -= before @ jacobian[1:].swapaxes(1, 2)
        self.gradient[:-1] -= (before @ changes[..., None])[..., 0]
        self.gradient[1:] += (after @ changes[..., None])[..., 0]

    def add_turns(self, stencil: np.ndarray, residuals: np.ndarray, weights: np.ndarray) -> None:
        """Residuals (N, segments, 3) that are sums of each segment's turns in frames in a row.

        Args:
            stencil: (N, 1 to 3) the factors of those sums.
            weights: (N, segments).
        """
        count, weights = len(stencil), weights.repeat(3, 1)
        for first, factors in enumerate(stencil.T):
            weighted, frames = factors[:, None] * weights, slice(first, first + count)
            self.gradient[frames, 3:] += weighted * residuals.reshape(weights.shape)
            for block, others in zip(self.blocks, stencil.T[first:], strict=False):
                block[frames, _TURNS, _TURNS] += weighted * others[:, None]

    def add_shifts(self, stencil: np.ndarray, residuals: np.ndarray, weights: np.ndarray) -> None:
        """The same for the centre of mass: residuals (N, 3), with matrices (N, 3, 3) as weights."""
        count = len(stencil)
        for first, factors in enumerate(stencil.T):
            weighted, frames = factors[:, None, None] * weights, slice(first, first + count)
            self.gradient[frames, :3] += (weighted @ residuals[..., None])[..., 0]
            for block, others in zip(self.blocks, stencil.T[first:], strict=False):
                block[frames, :3, :3] += weighted * others[:, None, None]

    def add_joint(
        self, parent: int, child: int, residuals: np.ndarray, weights: np.ndarray
    ) -> None:
        """Residuals (T, 3) of one segment's turn less another's, with weights (T, 3, 3)."""
        a, b, block = turn_of(parent), turn_of(child), self.blocks[0]
        pull = (weights @ residuals[..., None])[..., 0]
        for own, other, sign in ((a, b, -1), (b, a, 1)):
            block[:, own, own] += weights
            block[:, own, other] -= weights
            self.gradient[:, own] += sign * pull

    def solve(self, held: int = 0) -> np.ndarray:
        """The step (T, UNKNOWNS), with the first ``held`` frames left where they are."""
        rows, step = self._rows[held:], np.zeros(self.gradient.shape)
        frame, row, column = rows.strides
        band = as_strided(rows, (len(rows), UNKNOWNS, _BAND), (frame, row + column, column))
        step[held:].flat[:] = solveh_banded(
            band.reshape(-1, _BAND).T,
            -self.gradient[held:].ravel(),
            overwrite_ab=True,
            lower=True,
            check_finite=False,
        )
        return step
