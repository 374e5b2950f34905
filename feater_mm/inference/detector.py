"""Find people with any MMDetection model. A compiled DETR runs without MMDetection's imports."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
import torch

from feater_mm import zoo
from feater_mm.backends.choice import Chooser
from feater_mm.backends.eager import Backend
from feater_mm.backends.engines import Engine
from feater_mm.backends.network import Network
from feater_mm.inference.deferred import build
from feater_mm.structures.detection import Detections

if TYPE_CHECKING:
    from feater_mm.inference.detector_model import DetectorModel

CONFIGS = {"detr": zoo.ROOT / "configs" / "detectors" / "detr_r50_facebook.py"}
_SAME_PERSON_IOU = 0.7
_CANDIDATE_SHARE = 0.6  # of the threshold
_MOST_OBLONG = 16
_CONTEXT = 0.1  # around a region, as a share of the picture's shorter side
_LEAST_WINDOW = 0.8  # likewise; in a smaller one, DETR's boxes are less exact
_STRIDE = 32  # Sizes are rounded to it, since an engine builds its kernels anew for each.


class MMDetDetector:
    """A ``RegionDetector``.

    Its config may hold ``person_cfg``, with the default ``weights`` and ``threshold``, and the
    reduced ``dtypes`` that it was measured in; ``video_scale``; and ``backend_cfg``.

    Args:
        name: ``"detr"``, a name from MMDetection's zoo such as ``"rtmdet-s"``, or a config file.
        weights: Replaces the weights that a name implies. Other config files need it.
        chooser: Of the backend. By default it is PyTorch, in float32.
        threshold: The least score of a person.
    """

    def __init__(
        self,
        name: str | Path,
        weights: str | Path | None,
        device: torch.device,
        chooser: Chooser | None = None,
        threshold: float | None = None,
    ) -> None:
        config = CONFIGS.get(str(name), name)
        model = partial(build, "detector_model:DetectorModel", config, weights, device)
        packaged = str(name) if str(name) in CONFIGS and weights is None else None
        self.network: Network[DetectorModel] = Network(
            model, device, packaged, weights, free_size=True
        )
        self.threshold: float = self.network.facts["threshold"] if threshold is None else threshold
        self.scales = self.network.facts["scales"]  # for photos and for video
        backend = (chooser or Chooser()).for_detector(self.network)
        whole = self.network.compile_through == "head" and backend.runtime.name != "torch"
        self._graph: Engine | None = backend.features if whole else None
        self.runtime, self._find = backend.runtime, self._finder(backend)

    def _finder(self, backend: Backend) -> Callable[[np.ndarray, bool], Detections]:
        if self._graph:
            return lambda image, in_video: self._by_queries(image, self._size(image, in_video))
        model = backend.as_model() if self.network.compile_through else backend.model
        return partial(self.network.built.find, model)

    def __call__(self, image: np.ndarray) -> Detections:
        """The people in an RGB picture, surest first."""
        return self._detect(image, False, self.threshold)

    def candidates(self, image: np.ndarray) -> Detections:
        """The same for a video's frame, with low scores too."""
        return self._detect(image, True, _CANDIDATE_SHARE * self.threshold)

    def candidates_in(self, image: np.ndarray, region: np.ndarray) -> Detections:
        """A wholly compiled detector sees only a window around the region, at the same scale."""
        if (region[2:] <= region[:2]).any():
            return np.zeros((0, 4), np.float32), np.zeros(0, np.float32)
        sides, size = np.array(image.shape[1::-1]), self._size(image, True)
        window, least = _window(region, size), _CANDIDATE_SHARE * self.threshold
        if not self._graph or (window[1] - window[0] == size).all():
            return self._detect(image, True, least)
        (left, top), (right, bottom) = corners = (window * sides / size).round().astype(int)
        found = self._by_queries(image[top:bottom, left:right], window[1] - window[0])
        boxes, scores = _kept(*found, least)
        boxes += np.tile(corners[0], 2)
        inner = np.concatenate([corners[0] > 0, corners[1] < sides])
        if (np.abs(boxes - corners.ravel())[:, inner] < _CONTEXT / 4 * sides.min()).any():
            return self._detect(image, True, least)  # The window has cut someone.
        return boxes, scores

    def resized(self, image: np.ndarray, in_video: bool) -> torch.Tensor:
        """The input (1, 3, H, W) of a wholly compiled detector."""
        return _resized(image, self._size(image, in_video))

    def _size(self, image: np.ndarray, in_video: bool) -> np.ndarray:
        scale, sides = self.scales[in_video], np.array(image.shape[1::-1])
        cells = (sides * (np.sort(scale) / np.sort(sides)).min() / _STRIDE).round().clip(1)
        return _STRIDE * cells.astype(int)

    def _by_queries(self, image: np.ndarray, size: np.ndarray) -> Detections:
        assert self._graph is not None
        corners, scores = (part[0].numpy() for part in self._graph(_resized(image, size)))
        return corners * np.tile(image.shape[1::-1], 2).astype(np.float32), scores

    def _detect(self, image: np.ndarray, in_video: bool, threshold: float) -> Detections:
        # A strip would be scaled to no pixels at all.
        least_side = max(image.shape) // _MOST_OBLONG
        below, beside = (max(least_side - side, 0) for side in image.shape[:2])
        if below or beside:
            image = np.pad(image, ((0, below), (0, beside), (0, 0)))
        return _kept(*self._find(image, in_video), threshold)


def _resized(image: np.ndarray, size: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(cv2.dnn.blobFromImage(cv2.resize(image, size.tolist())))


def _window(region: np.ndarray, size: np.ndarray) -> np.ndarray:
    """The corners (2, 2) of a region with its context, in a picture of this (width, height)."""
    start, end = region.reshape(2, 2) * size
    wanted = np.maximum(end - start + 2 * _CONTEXT * size.min(), _LEAST_WINDOW * size.min())
    sides = np.minimum(np.ceil(wanted / _STRIDE) * _STRIDE, size)
    start = ((start + end - sides) / 2).round().clip(0, size - sides)
    return np.array([start, start + sides], int)


def _kept(boxes: np.ndarray, scores: np.ndarray, threshold: float) -> Detections:
    """The boxes from a score on, surest first, one for each person."""
    sides = boxes[:, 2:] - boxes[:, :2]
    sure = np.flatnonzero(np.all(sides > 0, 1) & (scores >= threshold))
    rectangles = np.hstack([boxes[:, :2], sides])[sure].tolist()
    kept = sure[list(cv2.dnn.NMSBoxes(rectangles, scores[sure].tolist(), 0, _SAME_PERSON_IOU))]
    return boxes[kept], scores[kept]
