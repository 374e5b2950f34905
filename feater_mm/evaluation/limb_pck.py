"""2D accuracy on the twelve limb joints, for any dataset that names them as COCO does."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from mmengine.evaluator import BaseMetric
from mmpose.registry import METRICS

from feater_mm.geometry.camera import project
from feater_mm.geometry.placement import place_prediction
from feater_mm.geometry.skeleton import COCO_NAMES, LIMB_NAMES, POINT

_PREDICTED = [COCO_NAMES.index(name) for name in LIMB_NAMES]
_TORSO = [LIMB_NAMES.index(name) for name in ("left_shoulder", "right_hip")]
_NOT_HIPS = np.array([not name.endswith("hip") for name in LIMB_NAMES])


@METRICS.register_module()
class LimbPCK(BaseMetric):
    """The percentage of labelled limb joints within ``threshold`` of a length of the person.

    ``PCK`` scores the keypoints. ``mesh_PCK`` scores the mesh's own joints, projected as
    ``Inferencer`` would, without the hips, which bodies and annotators put in different places.
    ``mesh_gap`` is the mean distance from those joints to the keypoints, in percent of the box.

    Args:
        length: From the left shoulder to the right hip (``"torso"``; people who lack either are
            left out), or the longer side of the ``"box"``.
        min_labels: Leave out people with fewer labelled keypoints.
    """

    default_prefix = "limbs"

    def __init__(
        self,
        threshold: float = 0.2,
        length: Literal["torso", "box"] = "torso",
        min_labels: int = 1,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.threshold, self.length, self.min_labels = threshold, length, min_labels

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        assert self.dataset_meta is not None
        limbs = [self.dataset_meta["keypoint_name2id"][name] for name in LIMB_NAMES]
        for sample in data_samples:
            truth, predicted = sample["gt_instances"], sample["pred_instances"]
            true, labelled = truth["keypoints"][0, limbs], truth["keypoints_visible"][0, limbs] > 0
            box = np.ptp(truth["bboxes"].reshape(2, 2), axis=0).max()
            length = box
            if self.length == "torso":
                shoulder, hip = true[_TORSO]
                length = np.linalg.norm(shoulder - hip) if labelled[_TORSO].all() else 0
            if not length > 0 or np.count_nonzero(truth["keypoints_visible"]) < self.min_labels:
                labelled[:] = False
            keypoints, tolerance = predicted["keypoints"][0, _PREDICTED], self.threshold * length
            result = {"PCK": np.linalg.norm(keypoints - true, axis=1)[labelled] <= tolerance}
            if "points_cam" in predicted:
                on_mesh, counted = _projected_limbs(sample), labelled & _NOT_HIPS
                result["mesh_PCK"] = np.linalg.norm(on_mesh - true, axis=1)[counted] <= tolerance
                result["mesh_gap"] = np.linalg.norm(on_mesh - keypoints, axis=1)[counted] / box
            # One result per sample, even an empty one: ranks' results are merged by position.
            self.results.append(result)

    def compute_metrics(self, results: list[dict]) -> dict[str, float]:
        return {
            name: 100 * float(np.concatenate([result[name] for result in results]).mean())
            for name in results[0]
        }


def _projected_limbs(sample: dict) -> np.ndarray:
    placement = place_prediction(sample)
    pixels = project(placement.apply(sample["pred_instances"]["points_cam"]), placement.intrinsics)
    return pixels[0, [POINT[name] for name in LIMB_NAMES]].numpy()
