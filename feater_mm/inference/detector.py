"""Find people with any MMDetection model. A compiled DETR runs without MMDetection's imports."""

import warnings
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
import torch

from feater_mm import zoo
from feater_mm.backends import Runtime
from feater_mm.backends.choice import reduced_runtimes
from feater_mm.backends.compiled import open_backend
from feater_mm.backends.engines import Engine
from feater_mm.backends.graph import ExportError
from feater_mm.backends.network import Network
from feater_mm.compat import noise
from feater_mm.structures.detection import Detections
from feater_mm.utils.startup import importing

if TYPE_CHECKING:
    from feater_mm.inference.detector_model import DetectorModel

CONFIGS = {"detr": zoo.ROOT / "configs" / "detectors" / "detr_r50_facebook.py"}
_SAME_PERSON_IOU = 0.7
_CANDIDATE_SHARE = 0.6  # of the threshold
_MOST_OBLONG = 16
_STRIDE = 32  # Sizes are rounded to it, since an engine builds its kernels anew for each.


@torch.inference_mode(False)
def _build(*arguments: Any) -> "DetectorModel":
    with importing(), noise.silenced():
        from feater_mm.inference.detector_model import DetectorModel
    return DetectorModel(*arguments)


class MMDetDetector:
    """A ``VideoDetector``.

    Its config may hold ``person_cfg``, with the default ``weights`` and ``threshold``, and the
    reduced ``dtypes`` that it was measured in; ``video_scale``; and ``backend_cfg``.

    Args:
        name: ``"detr"``, a name from MMDetection's zoo such as ``"rtmdet-s"``, or a config file.
        weights: Replaces the weights that a name implies. Other config files need it.
        engine: Runs what the config allows to be compiled.
        threshold: The least score of a person.
    """

    def __init__(
        self,
        name: str | Path,
        weights: str | Path | None,
        device: torch.device,
        engine: str = "torch",
        precision: str = "auto",
        threshold: float | None = None,
    ) -> None:
        build = self._build = cache(partial(_build, CONFIGS.get(str(name), name), weights, device))
        packaged = str(name) if str(name) in CONFIGS and weights is None else None
        self.network = Network(lambda: build().source, device, packaged, weights, free_size=True)
        facts = self.network.remembered("facts", lambda: self._build().describe())
        self.threshold: float = facts["threshold"] if threshold is None else threshold
        self.scales = facts["scales"]  # for photos and for video
        self.runtime = Runtime(engine if self.network.compile_through else "torch")
        try:
            offers = reduced_runtimes(engine, self.network) if facts["dtypes"] else ()
            if precision != "full" and self.network.compile_through:
                self.runtime = next((r for r in offers if r.dtype in facts["dtypes"]), self.runtime)
            self._find = self._open()
        except ExportError as error:
            warnings.warn(f"{error} The detector runs in PyTorch instead.", stacklevel=2)
            self.runtime = Runtime("torch")
            self._find = self._open()

    def _open(self) -> Callable[[np.ndarray, bool], Detections]:
        if self.network.compile_through == "head" and self.runtime.name != "torch":
            return partial(self._by_queries, self.network.first_stage(self.runtime))
        model = self._build().source.model
        if self.network.compile_through:
            model = open_backend(self.network, self.runtime).as_model()
        return partial(self._build().find, model)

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
