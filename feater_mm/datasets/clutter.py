"""Augmentations for everyday photos: truncation, occlusion by things, and other people.

These work on the photo, before the flip and the crop, and after ``KeypointsToPoints``.
"""

from pathlib import Path

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmpose.registry import DATASETS, TRANSFORMS

from feater_mm.datasets.visibility import hidden_by
from feater_mm.geometry.skeleton import LANDMARK_PARENTS, LANDMARKS, POINT
from feater_mm.synthetic.photos import Photos

_TORSO = [
    POINT[name] for name in ("left_shoulder", "right_shoulder", "right_photo_hip", "left_photo_hip")
]
_QUARTER_TURN = np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]], np.float32)
_LIMBS = [
    [POINT[f"{side}_{joint}"] for joint in limb]
    for side in ("left", "right")
    for limb in (("shoulder", "elbow", "wrist"), ("hip", "knee", "ankle"))
]


def _paste(results: dict, layer: np.ndarray, mask: np.ndarray) -> dict:
    alpha = cv2.GaussianBlur(mask.astype(np.float32), (3, 3), 0.7)
    image = cv2.blendLinear(layer, results["img"], alpha, 1 - alpha)
    return {**results, **hidden_by(mask, results), "img": image}


def _paste_scenery(results: dict, photos: Photos, corners: np.ndarray) -> dict:
    mask = np.zeros(results["img"].shape[:2], np.uint8)
    cv2.fillPoly(mask, [corners.astype(np.int32)], (1,))
    patch = photos.patch(np.random.default_rng(np.random.randint(2**31)), 160)[..., ::-1]
    return _paste(results, cv2.resize((255 * patch).astype(np.uint8), mask.shape[::-1]), mask)


def _silhouette(sample: dict) -> np.ndarray:
    """A rough mask of the person, from thick lines between the labelled joints."""
    points, labelled = sample["keypoints"][0].astype(np.int32), sample["keypoints_visible"][0] > 0
    width = np.ptp(sample["bbox"].reshape(2, 2), axis=0).max() * np.random.uniform(0.11, 0.17)
    mask = np.zeros(sample["img"].shape[:2], np.uint8)
    for point, parent in zip(LANDMARKS, np.take(LANDMARKS, LANDMARK_PARENTS), strict=True):
        if labelled[point] and labelled[parent]:
            cv2.line(mask, points[point].tolist(), points[parent].tolist(), (1,), int(width) + 1)
    if labelled[_TORSO].all():
        cv2.fillPoly(mask, [points[_TORSO]], (1,))
        cv2.polylines(mask, [points[_TORSO]], True, (1,), int(width) + 1)
    return mask


@TRANSFORMS.register_module()
class RandomUpright(BaseTransform):
    """Turn a photo by quarters, to bring the head above the hips.

    Required Keys: img, bbox, keypoints, keypoints_visible
    Modified Keys: img, img_shape, bbox, keypoints; optionally points_cam, rotations
    """

    def __init__(self, prob: float) -> None:
        self.prob = prob

    def transform(self, results: dict) -> dict:
        if np.random.rand() >= self.prob or not results["keypoints_visible"][0, _TORSO].all():
            return results
        shoulders, hips = results["keypoints"][0, _TORSO].reshape(2, 2, 2).mean(1)
        image, points, box = results["img"], results["keypoints"], results["bbox"].reshape(2, 2)
        tilt = -np.arctan2(*(hips - shoulders))
        quarters = round(tilt / (np.pi / 2)) % 4
        for _ in range(quarters):
            points, box = (p[..., ::-1] * (1, -1) + (0, image.shape[1] - 1) for p in (points, box))
            image = np.rot90(image)
        roll, turned = np.linalg.matrix_power(_QUARTER_TURN, quarters), {}
        if "points_cam" in results:
            turned["points_cam"] = results["points_cam"] @ roll.T
        if "rotations" in results:
            turned["rotations"] = results["rotations"].copy()
            turned["rotations"][:, 0] = roll @ results["rotations"][:, 0]
        return {
            **results,
            **turned,
            "img": np.ascontiguousarray(image),
            "img_shape": image.shape[:2],
            "keypoints": points.astype(np.float32),
            "bbox": np.sort(box, 0).reshape(1, 4).astype(np.float32),
        }


@TRANSFORMS.register_module()
class RandomBystander(BaseTransform):
    """Paste someone from ``dataset`` beside the person, in front or behind.

    Required Keys: img, bbox, keypoints, keypoints_visible
    Modified Keys: img; optionally visibility
    """

    def __init__(self, dataset: dict, prob: float) -> None:
        self.people, self.prob = DATASETS.build(dataset), prob

    def transform(self, results: dict) -> dict:
        if np.random.rand() >= self.prob:
            return results
        image, box = results["img"], results["bbox"].reshape(2, 2)
        other = self.people[np.random.randint(len(self.people))]
        other_box, size = other["bbox"].reshape(2, 2), np.ptp(box, axis=0).max()
        scale = np.random.uniform(0.7, 1.5) * size / max(np.ptp(other_box, axis=0).max(), 1)
        aside = (
            np.random.choice([-1, 1]) * np.random.uniform(0.1, 0.45),
            np.random.normal(0.08, 0.2),
        )
        shift = box.mean(0) + size * np.array(aside) - scale * other_box.mean(0)
        warp = np.column_stack([scale * np.eye(2), shift])
        layer, mask = (
            cv2.warpAffine(part, warp, image.shape[1::-1], borderMode=border)
            for part, border in (
                (other["img"], cv2.BORDER_REFLECT),
                (_silhouette(other), cv2.BORDER_CONSTANT),
            )
        )
        if np.random.rand() < 0.6:
            # With all of the other photo at times, so that a seam does not mark the bystander.
            if np.random.rand() < 0.4:
                mask = np.ones_like(mask)
            mask = mask * (1 - _silhouette(results))
        return _paste(results, layer, mask)


@TRANSFORMS.register_module()
class RandomOccluder(BaseTransform):
    """Put a piece of a photo from the folder ``scenery`` in front of the person.

    Required Keys: img, bbox, keypoints
    Modified Keys: img; optionally visibility
    """

    def __init__(self, scenery: str, prob: float) -> None:
        self.photos, self.prob = Photos(Path(scenery)), prob

    def transform(self, results: dict) -> dict:
        if np.random.rand() >= self.prob:
            return results
        low, high = results["bbox"].reshape(2, 2)
        spread = np.random.uniform(0.03, 0.16, 2) * (high - low).max()
        corners = np.random.uniform(low, high) + spread * np.random.randn(8, 2)
        hull = cv2.convexHull(corners.astype(np.float32))
        return _paste_scenery(results, self.photos, hull)


@TRANSFORMS.register_module()
class CoverLimb(BaseTransform):
    """Hide one whole arm or leg under a piece of ``scenery``, to test a model on occlusion.

    Required Keys: img, bbox, keypoints
    Modified Keys: img; optionally visibility
    """

    def __init__(self, scenery: str) -> None:
        self.photos = Photos(Path(scenery))

    def transform(self, results: dict) -> dict:
        joints = results["keypoints"][0, _LIMBS[np.random.randint(len(_LIMBS))]]
        joints[0] = (joints[0] + joints[1]) / 2  # The trunk stays in view.
        reach = 0.06 * np.ptp(results["bbox"].reshape(2, 2), axis=0).max()
        corners = joints[:, None] + reach * np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]])
        hull = cv2.convexHull(corners.reshape(-1, 2).astype(np.float32))
        return _paste_scenery(results, self.photos, hull)


@TRANSFORMS.register_module()
class RandomCutOff(BaseTransform):
    """Hide a person's lower part, or at times a side or the top, and shrink the box to the rest.

    Either the photo ends there, or a piece of ``scenery`` stands in front, as a table does.

    Required Keys: img, bbox, keypoints, keypoints_visible
    Modified Keys: img, bbox
    """

    def __init__(self, scenery: str, prob: float, least_kept: float = 0.3) -> None:
        self.photos, self.prob, self.least_kept = Photos(Path(scenery)), prob, least_kept

    def transform(self, results: dict) -> dict:
        if np.random.rand() >= self.prob:
            return results
        # Corner 1 is the bottom or the right. The flip makes cuts on the left.
        axis, corner = [(1, 1), (0, 1), (1, 0)][np.random.choice(3, p=[0.7, 0.19, 0.11])]
        old = results["bbox"].reshape(2, 2)
        share = np.random.uniform(self.least_kept if corner else 0.6, 0.92)
        edge = round(old[1 - corner, axis] + share * (old[corner] - old[1 - corner])[axis])
        points = results["keypoints"][results["keypoints_visible"] > 0]
        hidden = (points[:, axis] > edge) == corner
        kept = points[~hidden & ((points >= old[0] - 1) & (points <= old[1] + 1)).all(1)]
        if len(kept) < 4 or not hidden.any() or np.ptp(kept, axis=0).max() < 16:
            return results

        image, size = results["img"], np.array(results["img"].shape[1::-1])
        margin = 0.1 * np.ptp(kept, axis=0).max()
        box = np.clip([kept.min(0) - margin, kept.max(0) + margin], 0, size)
        box[corner, axis] = edge
        lost = np.array([[0, 0], size])
        lost[1 - corner, axis] = max(edge, 0)
        (left, top), (right, bottom) = lost
        if np.random.rand() < 0.45:
            outline = np.array([(left, top), (right, top), (right, bottom), (left, bottom)], float)
            slope = np.random.normal(0, 0.15) * (outline - box.mean(0))[:, 1 - axis]
            outline[:, axis] += slope * (outline[:, axis] == edge)
            image = _paste_scenery(results, self.photos, outline)["img"]
        else:
            image = image.copy()
            image[top:bottom, left:right] = 0
        return {**results, "img": image, "bbox": box.reshape(1, 4).astype(np.float32)}
