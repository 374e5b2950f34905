"""Augmentations that MMPose lacks. Like its own, they draw from NumPy's global generator."""

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmpose.registry import TRANSFORMS

from feater_mm.datasets.table import CROP_PADDING


@TRANSFORMS.register_module()
class ClippedNormalBBoxTransform(BaseTransform):
    """The released recipe's scale and rotation: normal draws, clipped at one and two sigma."""

    def __init__(
        self, scale_sigma: float = 0.3, rotate_sigma: float = 30, rotate_prob: float = 0.6
    ) -> None:
        self.scale_sigma, self.rotate_sigma, self.rotate_prob = (
            scale_sigma,
            rotate_sigma,
            rotate_prob,
        )

    def transform(self, results: dict) -> dict:
        scale = 1 + self.scale_sigma * np.clip(np.random.randn(), -1, 1)
        degrees = self.rotate_sigma * np.clip(np.random.randn(), -2, 2)
        results["bbox_scale"] = results["bbox_scale"] * scale
        results["bbox_rotation"] = np.array([degrees * (np.random.rand() < self.rotate_prob)])
        return results


@TRANSFORMS.register_module()
class RandomNoisePatch(BaseTransform):
    """Fill a rectangle in the person's box with noise, before the crop. Labels do not change.

    Args:
        max_area: The rectangle's largest area, as a share of the box's.
        max_ratio: Its most oblong shape.
        square: Take the square that will be cropped, and not the tight box.
    """

    def __init__(
        self, max_area: float, max_ratio: float, square: bool = False, prob: float = 1
    ) -> None:
        self.max_area, self.max_ratio, self.square, self.prob = max_area, max_ratio, square, prob

    def transform(self, results: dict) -> dict:
        if np.random.rand() >= self.prob:
            return results
        low, high = results["bbox"].reshape(2, 2)
        box = np.full(2, CROP_PADDING * max(high - low)) if self.square else high - low
        image = results["img"] = results["img"].copy()
        for _ in range(100):
            area = np.random.uniform(0, self.max_area) * box.prod()
            ratio = np.random.uniform(1 / self.max_ratio, self.max_ratio)
            size = np.sqrt([area / ratio, area * ratio])
            corner = (low + high - box) / 2 + np.random.rand(2) * (box - size)
            if (corner >= 0).all() and (corner + size <= image.shape[1::-1]).all():
                (x, y), (width, height) = corner.astype(int), size.astype(int)
                image[y : y + height, x : x + width] = np.random.randint(
                    255, size=(height, width, 3)
                )
                break
        return results


@TRANSFORMS.register_module()
class RandomChannelGain(BaseTransform):
    """Multiply each colour channel by its own factor, within ``spread`` of 1."""

    def __init__(self, spread: float = 0.2) -> None:
        self.spread = spread

    def transform(self, results: dict) -> dict:
        gains = np.random.uniform(1 - self.spread, 1 + self.spread, 3)
        results["img"] = cv2.transform(results["img"], np.diag(gains))
        return results


@TRANSFORMS.register_module()
class RandomCutOff(BaseTransform):
    """Hide a person's lower part, or one side, and shrink the box to what is left.

    Either the photo ends there, or something stands in front, as a table does. Comes before the
    flip, which turns a cut on the right into one on the left.
    """

    def __init__(self, prob: float = 0.25, least_kept: float = 0.3) -> None:
        self.prob, self.least_kept = prob, least_kept

    def transform(self, results: dict) -> dict:
        if np.random.rand() >= self.prob:
            return results
        image, (low, high) = results["img"].copy(), results["bbox"].reshape(2, 2)
        axis = int(np.random.rand() < 0.85)
        edge = int(low[axis] + np.random.uniform(self.least_kept, 0.9) * (high - low)[axis])
        keypoints = results["keypoints"][results["keypoints_visible"] > 0]
        hidden = keypoints[keypoints[:, axis] > edge]
        kept = keypoints[
            (keypoints[:, axis] <= edge) & ((keypoints >= low) & (keypoints <= high)).all(1)
        ]
        if len(kept) < 4 or not len(hidden) or edge < 16:
            return results

        margin = 0.1 * np.ptp(kept, axis=0).max()
        box = np.clip([kept.min(0) - margin, kept.max(0) + margin], 0, image.shape[1::-1])
        box[1, axis] = edge
        lost = image[edge:] if axis else image[:, edge:]
        if np.random.rand() < 0.4 and lost.size:
            scenery = image[: max(len(image) // 5, 2), : max(image.shape[1] // 4, 2)]
            lost[:] = cv2.resize(scenery, lost.shape[1::-1])
        else:
            image = image[:edge] if axis else image[:, :edge]
        bbox = box.reshape(1, 4).astype(np.float32)
        return {**results, "img": image, "img_shape": image.shape[:2], "bbox": bbox}
