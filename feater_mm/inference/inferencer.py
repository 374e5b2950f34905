"""The Python interface: pictures and videos in, people out."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from feater_mm.backends.choice import check_options
from feater_mm.errors import InputError
from feater_mm.geometry.skeleton import JOINT_NAMES
from feater_mm.inference.boxes import checked_boxes
from feater_mm.inference.detector import Detector
from feater_mm.inference.estimator import Estimator
from feater_mm.inference.loading import choose_device
from feater_mm.media.images import ImageLike, read_image
from feater_mm.media.video import read_frames
from feater_mm.motion.smoothing import smoothed
from feater_mm.structures.person import Frame, Person
from feater_mm.tracking.tracker import Tracker, largest


class Inferencer:
    """Finds the people in a picture or a video, with their keypoints and meshes.

    Args:
        model: A name that ``feater models`` lists, or a config file.
        weights: A checkpoint of that model. Only ``feater-open`` ships with one.
        body: ``"open"``, an SMPL file or a folder of them. By default, the config's.
        backend: ``"torch"``, ``"onnxruntime"``, ``"openvino"``, or ``"auto"`` for the fastest.
        detector: ``"detr"``, an MMDetection zoo name or config, or ``"none"`` to take the whole
            picture as one person. It is loaded when first needed.
        detector_weights: That detector's checkpoint.
        detector_threshold: The least score of a person.
        max_people: Of those detected, pose only this many, the largest.
        focal: The focal length in pixels. By default, 1.5 times the picture's diagonal.
        precision: ``"full"``, ``"reduced"``, or ``"auto"``: reduced where a check finds that it
            moves the vertices by under 5 mm.
        flip_test: Average with the mirrored crop: slightly more exact, and twice the work.
    """

    def __init__(
        self,
        model: str | Path = "feater-open",
        weights: str | Path | None = None,
        body: str | Path | None = None,
        backend: str = "auto",
        *,
        detector: str | Path | None = "detr",
        detector_weights: str | Path | None = None,
        detector_threshold: float | None = None,
        max_people: int | None = None,
        focal: float | None = None,
        device: str | None = None,
        precision: str = "auto",
        flip_test: bool = False,
    ) -> None:
        check_options(backend, precision)
        if focal is not None and not 0 < focal < math.inf:
            raise InputError(f"The focal length must be a positive number of pixels, not {focal}.")
        if max_people is not None and max_people < 1:
            raise InputError(f"The number of people must be 1 or more, not {max_people}.")
        self.device = choose_device(device or (None if backend in ("auto", "torch") else "cpu"))
        self.max_people = max_people
        self._detector_options = detector, detector_weights, detector_threshold

        self.estimator = Estimator(model, weights, body, self.device, flip_test, focal)
        self.backend = self.estimator.accelerate(backend, precision)
        self.model, self.body = self.estimator.model, self.estimator.body
        self.faces: np.ndarray | None = self.body.faces if self.body else None
        self.joint_names = list(JOINT_NAMES) if self.body else []
        self.keypoint_names = list(self.model.dataset_meta["keypoint_id2name"].values())
        self.links = self.model.dataset_meta["skeleton_links"]

    @cached_property
    def detector(self) -> Detector | None:
        """The person detector, or ``None`` if the whole picture is one person."""
        name, weights, threshold = self._detector_options
        if name is None or name == "none":
            return None
        return Detector(name, weights, self.device, self.backend, threshold)

    def __call__(
        self, image: ImageLike, boxes: Sequence[Sequence[float]] | np.ndarray | None = None
    ) -> list[Person]:
        """The people in a file, a PIL image or an RGB array.

        Args:
            boxes: Tight (x1, y1, x2, y2) pixel boxes, which replace the detector's.
        """
        pixels = _bgr(read_image(image))
        height, width = pixels.shape[:2]
        if boxes is None and self.detector:
            boxes, scores = self.detector(pixels)
            kept = largest(boxes, self.max_people)
            return self.estimator(pixels, boxes[kept], scores[kept])
        boxes = checked_boxes([[0, 0, width, height]] if boxes is None else boxes, width, height)
        return self.estimator(pixels, boxes, np.ones(len(boxes), np.float32))

    def video(
        self,
        source: str | Path | int,
        start: float = 0,
        end: float | None = None,
        smooth: bool = True,
        track_ids: Collection[int] | None = None,
    ) -> Iterator[Frame]:
        """Each frame of a video file, or of the webcam of this number, with its people.

        Args:
            start: With ``end``, the range of times to read, in seconds.
            smooth: Steady each track's motion, and give it one shape. Frames then arrive up to
                half a second late.
            track_ids: Leave out everyone else.
        """
        frames = self._tracked(read_frames(source, start, end))
        if track_ids is not None:
            frames = (
                replace(frame, people=[p for p in frame.people if p.track_id in track_ids])
                for frame in frames
            )
        if smooth:
            return smoothed(
                frames, self.body, self.body is not None and self.model.head.mesh.parametric
            )
        return frames

    def _tracked(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        tracker = None
        for frame in frames:
            if self.detector is None:
                yield replace(frame, people=self(frame.image))
                continue
            tracker = tracker or Tracker(
                self.detector.candidates,
                self.detector.threshold,
                self.estimator,
                self.links,
                self.max_people,
            )
            yield replace(frame, people=tracker(_bgr(frame.image), frame.time))


def _bgr(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_RGB2BGR)  # OpenMMLab's order
