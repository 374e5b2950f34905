"""Lens distortion by OpenCV's two models, between slopes: a point's x / z and y / z."""

from typing import Any, NamedTuple

import cv2
import numpy as np

_EXACT = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-9)  # The default stops at five.
_RADII = np.tan(np.radians(np.arange(0, 86, 0.5)))


class Distortion(NamedTuple):
    """``coefficients`` are k1, k2, p1, p2 and any later ones, or a fisheye's k1 to k4."""

    coefficients: tuple[float, ...]
    fisheye: bool = False

    def apply(self, slopes: np.ndarray) -> np.ndarray:
        """Where the lens shows these slopes (..., 2)."""
        # Far outside the picture the polynomial turns back, and would bring points into it.
        shown = self._apply(_RADII[:, None] * (1, 0))[:, 0]
        limit = _RADII[np.argmin(np.append(np.diff(shown) > 0, False))]
        beyond = (np.linalg.norm(slopes, axis=-1, keepdims=True) / limit).clip(1)
        return self._apply(slopes / beyond) * beyond

    def _apply(self, slopes: np.ndarray) -> np.ndarray:
        flat, lens = slopes.reshape(-1, 1, 2).astype(float), np.array(self.coefficients)
        if self.fisheye:
            return cv2.fisheye.distortPoints(flat, np.eye(3), lens).reshape(slopes.shape)
        rays = np.dstack([flat, np.ones(len(flat))[:, None]])
        shown, _ = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), np.eye(3), lens)
        return shown.reshape(slopes.shape)

    def remove(self, slopes: np.ndarray) -> np.ndarray:
        """The inverse of ``apply``."""
        flat, lens = slopes.reshape(-1, 1, 2).astype(float), np.array(self.coefficients)
        if self.fisheye:
            return cv2.fisheye.undistortPoints(flat, np.eye(3), lens).reshape(slopes.shape)
        same = np.eye(3)
        # OpenCV 5 merges the two functions.
        undistort: Any = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)
        return undistort(flat, same, lens, R=same, P=same, criteria=_EXACT).reshape(slopes.shape)
