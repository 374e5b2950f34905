"""A model's 3D poses for photos with 2D labels, as ``tools/make_pseudo_labels.py`` stores them."""

from pathlib import Path

import numpy as np
from mmcv.transforms import BaseTransform
from mmpose.registry import TRANSFORMS

from feater_mm.errors import InputError
from feater_mm.targets import ABSENT_BELOW, PRESENT_ABOVE, Visibility

COLUMNS = ("rotations", "betas", "twists", "points_cam", "points_img", "point_scores")


@TRANSFORMS.register_module()
class AddPseudoLabels(BaseTransform):
    """After ``KeypointsToPoints``: add the stored 3D pose, and the points that the labels lack.

    People whom the file leaves out keep their 2D labels alone.

    Required Keys: id, keypoints, keypoints_visible, visibility
    Modified Keys: keypoints, keypoints_visible, visibility
    Added Keys: points_cam, points_cam_visible, twists, twists_visible, rotations, betas

    Args:
        relabel: For labels that another model made: where the teacher is sure, take the mean of
            the two.
    """

    def __init__(self, file: str, relabel: bool = False) -> None:
        self.relabel = relabel
        if not Path(file).is_file():
            raise InputError(f"{file} is missing. tools/make_pseudo_labels.py writes it.")
        with np.load(file) as stored:
            self.rows = {id_: row for row, id_ in enumerate(stored["id"].tolist())}
            self.columns = {name: stored[name] for name in COLUMNS}

    def transform(self, results: dict) -> dict:
        if (row := self.rows.get(results["id"])) is None:
            return results
        added = {name: column[row, None] for name, column in self.columns.items()}
        points_img, scores = added.pop("points_img"), added.pop("point_scores")
        labelled, states = results["keypoints_visible"] > 0, results["visibility"].copy()
        unknown = (states == Visibility.UNKNOWN) & ~labelled
        states[unknown & (scores < ABSENT_BELOW)] = Visibility.ABSENT
        states[present := unknown & (scores > PRESENT_ABOVE)] = Visibility.PRESENT
        keypoints = np.where(labelled[..., None], results["keypoints"], points_img)
        if self.relabel:
            sure = scores > PRESENT_ABOVE
            keypoints[sure] = (keypoints[sure] + points_img[sure]) / 2
        return {
            **results,
            **added,
            "keypoints": keypoints,
            "keypoints_visible": (labelled | present).astype(np.float32),
            "visibility": states,
            "points_cam_visible": np.ones_like(scores),
            "twists_visible": np.ones_like(added["twists"][..., 0]),
        }
