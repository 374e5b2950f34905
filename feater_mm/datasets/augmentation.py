"""Augmentations that MMPose lacks. Like its own, they draw from NumPy's global generator."""

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmpose.datasets.transforms import RandomBBoxTransform
from mmpose.registry import TRANSFORMS
from scipy.special import ndtr, ndtri

from feater_mm.crops import CROP_PADDING
from feater_mm.geometry.skeleton import FACE_NAMES, POINT

_HEAD = [POINT[name] for name in (*FACE_NAMES, "head_top", "photo_neck")]


@TRANSFORMS.register_module()
class QuickBBoxTransform(RandomBBoxTransform):
    """``RandomBBoxTransform`` without ``scipy.stats``, whose draw is as slow as reading a photo.

    Required Keys: bbox_center, bbox_scale
    Modified Keys: bbox_center, bbox_scale
    Added Keys: bbox_rotation
    """

    @staticmethod
    def _truncnorm(low: float = -1, high: float = 1, size: tuple = ()) -> np.ndarray:
        return ndtri(np.random.uniform(ndtr(low), ndtr(high), size)).astype(np.float32)


@TRANSFORMS.register_module()
class ClippedNormalBBoxTransform(BaseTransform):
    """The released recipe's scale and rotation: normal draws, clipped at one and two sigma.

    Required Keys: bbox_scale
    Modified Keys: bbox_scale
    Added Keys: bbox_rotation
    """

    def __init__(
        self, scale_sigma: float = 0.3, rotate_sigma: float = 30, rotate_prob: float = 0.6
    ) -> None:
        self.scale_sigma = scale_sigma
        self.rotate_sigma = rotate_sigma
        self.rotate_prob = rotate_prob

    def transform(self, results: dict) -> dict:
        scale = 1 + self.scale_sigma * np.clip(np.random.randn(), -1, 1)
        degrees = self.rotate_sigma * np.clip(np.random.randn(), -2, 2)
        results["bbox_scale"] = results["bbox_scale"] * scale
        rotates = np.random.rand() < self.rotate_prob
        results["bbox_rotation"] = np.array([degrees if rotates else 0.0])
        return results


@TRANSFORMS.register_module()
class RandomNoisePatch(BaseTransform):
    """Random erasing: fill a rectangle in the person's box with noise, before the crop.

    Required Keys: img, bbox
    Modified Keys: img

    Args:
        max_area: The rectangle's largest area, as a share of the box's.
        max_ratio: Its largest aspect ratio.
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
    """Multiply each colour channel by its own factor, within ``spread`` of 1.

    Required Keys: img
    Modified Keys: img
    """

    def __init__(self, spread: float = 0.2) -> None:
        self.spread = spread

    def transform(self, results: dict) -> dict:
        gains = np.random.uniform(1 - self.spread, 1 + self.spread, 3)
        results["img"] = cv2.transform(results["img"], np.diag(gains))
        return results


@TRANSFORMS.register_module()
class RandomPoorPicture(BaseTransform):
    """Make a crop blurred, oversharpened, dark, flat or grey, each by chance ``prob`` or less.

    Required Keys: img
    Modified Keys: img
    """

    def __init__(self, prob: float) -> None:
        self.prob = prob

    def transform(self, results: dict) -> dict:
        image = results["img"]
        blur, sharpen, tone, grey = np.random.rand(4) < self.prob * np.array([1, 1, 1, 0.3])
        if blur:
            factor = np.random.uniform(0.33, 0.75)
            small = cv2.resize(image, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
            image = cv2.resize(small, image.shape[1::-1])
        if sharpen:  # Small photos are soft when cropped, and softness must not become a cue.
            soft = cv2.GaussianBlur(image, (0, 0), np.random.uniform(0.8, 2.2))
            amount = np.random.uniform(0.5, 2)
            image = cv2.addWeighted(image, 1 + amount, soft, -amount, 0)
        if tone:
            curve = np.linspace(0, 1, 256) ** np.exp(np.random.uniform(-0.5, 0.8))
            image = cv2.LUT(image, (curve * np.random.uniform(130, 255)).astype(np.uint8))
        if grey:
            image = cv2.transform(image, np.full((3, 3), 1 / 3))
        return {**results, "img": image}


@TRANSFORMS.register_module()
class RandomMotionBlur(BaseTransform):
    """Blur a crop along a line of up to ``max_length`` pixels, as a video's shutter does.

    Required Keys: img
    Modified Keys: img
    """

    def __init__(self, prob: float, max_length: int = 9) -> None:
        self.prob, self.max_length = prob, max_length

    def transform(self, results: dict) -> dict:
        if np.random.rand() >= self.prob:
            return results
        radius = np.random.randint(1, self.max_length // 2 + 1)
        angle = np.random.normal(0, 0.7)  # People and cameras mostly move sideways.
        end = np.round(radius * np.array([np.cos(angle), np.sin(angle)])).astype(int)
        kernel = np.zeros((2 * radius + 1,) * 2, np.float32)
        cv2.line(kernel, (radius - end).tolist(), (radius + end).tolist(), (1,))
        return {**results, "img": cv2.filter2D(results["img"], -1, kernel / kernel.sum())}


@TRANSFORMS.register_module()
class LoosenBox(BaseTransform):
    """Move each side of a box that is tight on the joints outwards, to about the person's outline.

    Required Keys: img, bbox
    Modified Keys: bbox

    Args:
        margins: The range of each move, as a share of the box's longer side.
    """

    def __init__(self, margins: tuple[float, float] = (0.02, 0.12)) -> None:
        self.margins = margins

    def transform(self, results: dict) -> dict:
        box = results["bbox"].reshape(2, 2)
        moves = np.random.uniform(*self.margins, (2, 2)) * np.ptp(box, axis=0).max()
        loose = (box + moves * [[-1], [1]]).clip(0, results["img"].shape[1::-1])
        return {**results, "bbox": loose.reshape(1, 4).astype(np.float32)}


@TRANSFORMS.register_module()
class RandomAnonymousFace(BaseTransform):
    """Pixelate or blur the head in a crop, as the videos of clinics and laboratories do.

    Without it, a person with no face is taken to face away.

    Required Keys:
        - img
        - transformed_keypoints
        - keypoints_visible

    Modified Keys:
        - img
    """

    def __init__(self, prob: float) -> None:
        self.prob = prob

    def transform(self, results: dict) -> dict:
        labelled = results["keypoints_visible"][0, _HEAD] > 0
        head = results["transformed_keypoints"][0, _HEAD][labelled]
        if np.random.rand() >= self.prob or len(head) < 2:
            return results
        image = results["img"].copy()
        radius = max(np.ptp(head, axis=0).max(), 0.09 * len(image)) * np.random.uniform(0.5, 0.8)
        (left, top), (right, bottom) = (head.mean(0) + [[-radius], [radius]]).clip(0).astype(int)
        if (face := image[top:bottom, left:right]).size:
            coarse = cv2.resize(
                face, np.random.randint(2, 6, 2).tolist(), None, 0, 0, cv2.INTER_AREA
            )
            method = cv2.INTER_NEAREST if np.random.rand() < 0.5 else cv2.INTER_LINEAR
            face[:] = cv2.resize(coarse, face.shape[1::-1], interpolation=method)
        return {**results, "img": image}
