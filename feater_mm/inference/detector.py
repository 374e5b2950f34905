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
_STRIDE = 32  # Sizes are rounded to it, since an engine builds its kernels anew for each.


class MMDetDetector:
    """A ``VideoDetector``.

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
        self.runtime, self._find = backend.runtime, self._finder(backend)

    def _finder(self, backend: Backend) -> Callable[[np.ndarray, bool], Detections]:
        if self.network.compile_through == "head" and backend.runtime.name != "torch":
            return partial(self._by_queries, backend.features)
        model = backend.as_model() if self.network.compile_through else backend.model
        return partial(self.network.built.find, model)

    def __call__(self, image: np.ndarray) -> Detections:
        """The people in an RGB picture, surest first."""
        return self._detect(image, False, self.threshold)

    def candidates(self, image: np.ndarray) -> Detections:
        """The same for a video's frame, with low scores too."""
        return self._detect(image, True, _CANDIDATE_SHARE * self.threshold)

    def resized(self, image: np.ndarray, in_video: bool) -> torch.Tensor:
        """The input (1, 3, H, W) of a wholly compiled detector."""
        scale, sides = self.scales[in_video], np.array(image.shape[1::-1])
        cells = (sides * (np.sort(scale) / np.sort(sides)).min() / _STRIDE).round().clip(1)
        size = _STRIDE * cells.astype(int)
        return torch.from_numpy(cv2.dnn.blobFromImage(cv2.resize(image, size.tolist())))

    def _by_queries(self, graph: Engine, image: np.ndarray, in_video: bool) -> Detections:
        corners, scores = (part[0].numpy() for part in graph(self.resized(image, in_video)))
        return corners * np.tile(image.shape[1::-1], 2).astype(np.float32), scores

    def _detect(self, image: np.ndarray, in_video: bool, threshold: float) -> Detections:
        # A strip would be scaled to no pixels at all.
        least_side = max(image.shape) // _MOST_OBLONG
        below, beside = (max(least_side - side, 0) for side in image.shape[:2])
        if below or beside:
            image = np.pad(image, ((0, below), (0, beside), (0, 0)))
        boxes, scores = self._find(image, in_video)
        sides = boxes[:, 2:] - boxes[:, :2]
        sure = np.flatnonzero(np.all(sides > 0, 1) & (scores >= threshold))
        rectangles = np.hstack([boxes[:, :2], sides])[sure].tolist()
        kept = sure[list(cv2.dnn.NMSBoxes(rectangles, scores[sure].tolist(), 0, _SAME_PERSON_IOU))]
        return boxes[kept], scores[kept]
