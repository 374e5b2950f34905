"""The results for one person, and for one frame."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from feater_mm.structures.camera import Background, Camera


@dataclass(frozen=True, eq=False)
class Person:
    """One person in one picture. A 2D model leaves the 3D fields as ``None``.

    ``vertices_cam`` is the body posed by ``rotations`` and ``betas``, as smplx does it, plus
    ``translation``. DC-GNet's vertices are free, and its parameters only approximate them.
    """

    box: np.ndarray  # (4,) corners, in pixels
    score: float  # the detector's confidence
    track_id: int  # in an image, the position in the list
    keypoints: np.ndarray  # (K, 2) pixels
    keypoint_scores: np.ndarray  # (K,)
    joints_cam: np.ndarray | None = None  # (29, 3) metres; x right, y down, z forward
    vertices_cam: np.ndarray | None = None  # (V, 3)
    intrinsics: np.ndarray | None = None  # (3, 3) the same for everyone in the picture
    rotations: np.ndarray | None = None  # (24, 3, 3) local; the first is in camera axes
    betas: np.ndarray | None = None  # (10,)
    translation: np.ndarray | None = None  # (3,)
    points_img: np.ndarray | None = None  # (P, 2) all that the network saw, never smoothed
    point_scores: np.ndarray | None = None  # (P,)
    joints_world: np.ndarray | None = None  # (29, 3) y up, over the floor; in a clip only
    contacts: np.ndarray | None = None  # (2,) whether the left and right foot are planted
    other_views: np.ndarray | None = None  # (C - 1, P, 3) further cameras' points, with scores


@dataclass(frozen=True, eq=False)
class Frame:
    """One frame of a video, or a still picture."""

    index: int  # from the start of the file
    time: float  # seconds from the start of the file
    people: list[Person]
    image: np.ndarray  # (H, W, 3) RGB, upright
    camera: Camera | None = None  # A reader leaves it out if the file does not state its lens.
    background: Background | None = None  # in a video whose people are tracked

    @property
    def size(self) -> tuple[int, int]:
        """The picture's (width, height)."""
        return self.image.shape[1], self.image.shape[0]


Frames = Generator[Frame]
"""A stream of frames. Closing it releases its file or webcam."""
