"""What a person detector has to offer."""

from typing import Protocol, runtime_checkable

import numpy as np

Detections = tuple[np.ndarray, np.ndarray]
"""Boxes (N, 4), as (x1, y1, x2, y2) in pixels, and their scores (N,)."""


class Detector(Protocol):
    """Any function from an RGB picture (H, W, 3) of uint8 to the people in it."""

    def __call__(self, image: np.ndarray, /) -> Detections: ...


@runtime_checkable
class VideoDetector(Detector, Protocol):
    """A detector that also offers low scores, which can confirm a track but start none."""

    threshold: float  # the least score that starts a track

    def candidates(self, image: np.ndarray, /) -> Detections:
        """The detections in a video's frame, including some below ``threshold``."""
        ...


@runtime_checkable
class RegionDetector(VideoDetector, Protocol):
    """One that is quicker on a part of the picture."""

    def candidates_in(self, image: np.ndarray, region: np.ndarray, /) -> Detections:
        """At least the ``candidates`` within a box (4,), which is in shares of the picture."""
        ...
