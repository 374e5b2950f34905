"""Filters over a whole track. Time is the first axis, and its steps may be uneven."""

import numpy as np
from scipy.linalg import solveh_banded
from scipy.ndimage import gaussian_filter1d


def usual_step(times: np.ndarray) -> float:
    """The median time from one frame to the next."""
    return float(np.median(np.diff(times))) if len(times) > 1 else 1 / 30


def steady_clock(times: np.ndarray) -> np.ndarray:
    """The times from 0, with nearly equal timestamps set apart, as derivatives divide by them."""
    steps = np.diff(times)
    least = 0.25 * np.percentile(steps, 75) if len(steps) else 0
    return np.concatenate([[0], steps.clip(least).cumsum()])


def second_difference(times: np.ndarray) -> np.ndarray:
    """The coefficients (T - 2, 3) that give the acceleration from three frames in a row."""
    before, after = np.diff(times)[:-1], np.diff(times)[1:]
    stencil = np.stack([1 / before, -1 / before - 1 / after, 1 / after], 1)
    return stencil * (2 / (before + after))[:, None]


def spline(times: np.ndarray, values: np.ndarray, weights: np.ndarray, hertz: float) -> np.ndarray:
    """Whittaker's smoother of ``values`` (T, C). At ``weights`` (T,) of 1 it halves ``hertz``."""
    if len(times) < 3:
        return values.astype(float)
    a, b, c = second_difference(times).T / (2 * np.pi * hertz) ** 2
    weights = weights + 1e-6
    band = np.zeros((3, len(times)))
    band[0] = weights
    for row, start, product in (
        *((0, 0, a * a), (0, 1, b * b), (0, 2, c * c)),
        *((1, 0, a * b), (1, 1, b * c), (2, 0, a * c)),
    ):
        band[row, start : start + len(a)] += product
    return solveh_banded(band, weights[:, None] * values, lower=True, check_finite=False)


def robust_spline(
    times: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    hertz: float,
    outlier: float | np.ndarray,
) -> np.ndarray:
    """``spline``, with samples discounted that lie more than ``outlier`` off the curve."""
    curve = spline(times, values, weights, hertz / 2)  # A stiff curve does not follow an outlier.
    for tolerance in (2 * outlier, outlier):
        errors = np.square(values - curve).sum(1) / tolerance**2
        curve = spline(times, values, weights / (1 + errors**2), hertz)
    return curve


def local_mean(
    times: np.ndarray, values: np.ndarray, seconds: float, weights: np.ndarray | None = None
) -> np.ndarray:
    """The mean of ``values`` (T, ...) under a Gaussian of this spread, and ``weights`` (T,)."""
    weights = np.ones(len(values)) if weights is None else weights + 1e-9
    weights = weights.reshape(-1, *[1] * (values.ndim - 1))
    sigma = min(seconds / usual_step(times), len(values))
    total, count = (
        gaussian_filter1d(a, sigma, 0, mode="constant") for a in (values * weights, weights)
    )
    return total / count


def rate_of(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The derivative of ``values`` (T, ...) by time."""
    return np.gradient(values, times, axis=0) if len(times) > 1 else np.zeros(values.shape)


def spans(mask: np.ndarray) -> list[slice]:
    """The runs of true values."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return [slice(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]


def cauchy(errors: np.ndarray, scale: float = 1.0) -> np.ndarray:
    """The weights under which least squares minimises Cauchy's loss, and so ignores outliers."""
    return 1 / (1 + np.square(errors / scale))


def charbonnier(errors: np.ndarray) -> np.ndarray:
    """The same for a loss that grows linearly past 1, and so keeps sudden changes."""
    return 1 / np.sqrt(1 + np.square(errors))
