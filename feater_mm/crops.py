"""Cut a person out of a picture. MMPose's transforms and plain inference share these steps."""

import math
from typing import Any, NamedTuple

import cv2
import numpy as np

BOX_MARGIN = 0.05  # of its longer side, around a box that is shaded outside
MEAN_RGB = (124, 116, 104)  # ImageNet's, which is normalised to zero
_PADDING = 1.25  # MMPose's default
_PLAIN_STEPS = {
    **dict.fromkeys(("LoadImage", "PackPoseInputs"), ()),
    **dict.fromkeys(("SmoothAffine", "TopdownAffine"), ("input_size",)),
    "GetBBoxCenterScale": ("padding",),
    "ShadeOutsideBox": ("blank_patches",),
}


class CropSettings(NamedTuple):
    """How a config's test pipeline cuts and normalises a crop."""

    input_size: tuple[int, int]  # (width, height)
    padding: float
    antialias: bool
    shade: bool
    blank_patches: int
    mean: list[float]
    std: list[float]

    @classmethod
    def of(cls, config: Any) -> "CropSettings":
        """Those of a model's config."""
        steps = {step["type"]: step for step in config.test_dataloader.dataset.pipeline}
        return cls(
            next(step["input_size"] for step in steps.values() if "input_size" in step),
            steps.get("GetBBoxCenterScale", {}).get("padding", _PADDING),
            "SmoothAffine" in steps,
            "ShadeOutsideBox" in steps,
            steps.get("ShadeOutsideBox", {}).get("blank_patches", 0),
            *(config.model.get("data_preprocessor", {}).get(key) for key in ("mean", "std")),
        )


def is_plain(config: Any) -> bool:
    """Whether ``cut`` does all that a config's test pipeline and preprocessor do."""
    preprocessor = config.model.get("data_preprocessor", {})
    return (
        set(preprocessor) == {"type", "mean", "std", "bgr_to_rgb"}
        and (preprocessor["type"], preprocessor["bgr_to_rgb"]) == ("PoseDataPreprocessor", True)
        and all(
            step["type"] in _PLAIN_STEPS and set(step) <= {"type", *_PLAIN_STEPS[step["type"]]}
            for step in config.test_dataloader.dataset.pipeline
        )
    )


class Cut(NamedTuple):
    """A normalised crop (3, H, W), and the middle and the size of what it shows, in pixels."""

    pixels: np.ndarray
    centre: np.ndarray
    scale: np.ndarray


def cut(image: np.ndarray, box: np.ndarray, settings: CropSettings) -> Cut:
    """The crop around a box's corners (4,) in an RGB picture."""
    corners, size = box.reshape(2, 2), np.array(settings.input_size)
    centre, zoom = corners.mean(0), (size / np.ptp(corners, axis=0)).min() / settings.padding
    warp = np.column_stack([zoom * np.eye(2), size / 2 - zoom * centre])
    crop = averaged_warp(image, warp, size, oversampling(1 / zoom) if settings.antialias else 1)
    if settings.shade:
        corners = corners * zoom + warp[:, 2]
        margin = BOX_MARGIN * np.ptp(corners, axis=0).max()
        crop = shade_outside(
            crop, corners + [[-margin], [margin]], settings.blank_patches, MEAN_RGB
        )
    mean, std = np.array([settings.mean, settings.std], np.float32)[..., None, None]
    return Cut((np.stack(cv2.split(crop)) - mean) / std, centre, size / zoom)


def oversampling(shrinking: float) -> int:
    """How many samples along each axis a crop's pixel needs, if it covers so many pixels."""
    return min(max(round(shrinking), 1), 8)


def averaged_warp(image: np.ndarray, warp: np.ndarray, size: np.ndarray, factor: int) -> np.ndarray:
    """Each output pixel is the mean of ``factor`` x ``factor`` samples, centred on it."""
    fine = factor * warp
    fine[:, 2] += (factor - 1) / 2
    samples = cv2.warpAffine(image, fine, (factor * size).tolist())
    return cv2.resize(samples, size.tolist(), interpolation=cv2.INTER_AREA)


def shade_outside(
    crop: np.ndarray, box: np.ndarray, blank_patches: int, blank: tuple[int, ...]
) -> np.ndarray:
    """Fade a crop outside a box (2, 2), and make ``blank`` the patches that do not touch it."""
    (left, top), (right, bottom) = box.round().clip(0, crop.shape[1::-1]).astype(int)
    shaded = cv2.convertScaleAbs(crop, alpha=0.4, beta=0.6 * 118)
    shaded[top:bottom, left:right] = crop[top:bottom, left:right]
    if not (side := blank_patches):
        return shaded
    rows, columns = (
        slice(low // side * side, math.ceil(high / side) * side)
        for low, high in ((top, bottom), (left, right))
    )
    blanked = np.tile(np.array(blank * crop.shape[1], np.uint8), len(crop)).reshape(crop.shape)
    blanked[rows, columns] = shaded[rows, columns]
    return blanked
