"""COCO's keypoint AP of a list of results, also over resampled photos."""

import contextlib
from pathlib import Path

import numpy as np
from mmpose.datasets.datasets.utils import parse_pose_metainfo
from xtcocotools.coco import COCO
from xtcocotools.cocoeval import COCOeval

from feater_mm.errors import InputError
from feater_mm.weights.meta import COCO_METAINFO

_LEAST_SCORE = 0.2  # of the keypoints whose mean ranks a person, as in MMPose's CocoMetric


def coco_result(image_id: int, keypoints: np.ndarray, scores: np.ndarray, box_score: float) -> dict:
    """An entry of COCO's results."""
    sure = scores[scores > _LEAST_SCORE]
    return {
        "image_id": image_id,
        "category_id": 1,
        "keypoints": np.column_stack([keypoints, scores]).ravel().tolist(),
        "score": float(box_score * sure.sum() / max(len(sure), 1)),
    }


class KeypointAP:
    """Scores results against a file of labels, in percent."""

    def __init__(self, labels: Path) -> None:
        with contextlib.redirect_stdout(None):
            self.labels, self.truth = labels, COCO(str(labels))

    def __call__(self, results: list[dict], resamples: int = 0) -> np.ndarray:
        """The AP, followed by that of each bootstrap resample of the photos.

        Every call draws the same resamples, so differences between models are paired.
        """
        if not results:
            raise InputError(f"{self.labels}: nobody was found in its photos.")
        sigmas = parse_pose_metainfo(COCO_METAINFO)["sigmas"]
        with contextlib.redirect_stdout(None):
            evaluation = COCOeval(self.truth, self.truth.loadRes(results), "keypoints", sigmas)
            evaluation.evaluate()
            # One row for each range of areas, of which the first is all.
            matches = np.array(evaluation.evalImgs).reshape(len(evaluation.params.areaRng), -1)
            scores = []
            for photos in bootstrap_rows(matches.shape[1], resamples):
                evaluation.evalImgs = list(matches[:, photos].ravel())
                evaluation.accumulate()
                scores.append(100 * evaluation.eval["precision"][:, :, 0, 0].mean())
        return np.array(scores)


def bootstrap_rows(count: int, resamples: int) -> np.ndarray:
    """Indices (1 + resamples, count): each item once, and then draws with replacement."""
    return np.vstack(
        [np.arange(count), np.random.default_rng(0).integers(count, size=(resamples, count))]
    )
