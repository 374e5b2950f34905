"""Cut a person out of a picture. MMPose's transforms and plain inference share these steps."""

from typing import Any, NamedTuple

import cv2
import numpy as np

BOX_MARGIN = 0.05  # of its longer side, around a box that is shaded outside
MEAN_RGB = (124, 116, 104)  # ImageNet's, which is normalised to zero
CROP_PADDING = 1.25
"""MMPose's default: a crop is this many times as large as its box."""
_LEVELS = np.arange(256, dtype=np.float32)
# The steps that ``cut`` stands for, with the options that it knows.
_PLAIN_STEPS = {
    "LoadImage": (),
    "GetBBoxCenterScale": ("padding",),
    **dict.fromkeys(("SmoothAffine", "TopdownAffine"), ("input_size",)),
    "ShadeOutsideBox": ("blank_patches",),
    "PackPoseInputs": (),
}
_PLAIN_ORDERS = [
    ["LoadImage", "GetBBoxCenterScale", warp, *shade, "PackPoseInputs"]
    for warp in ("SmoothAffine", "TopdownAffine")
    for shade in ([], ["ShadeOutsideBox"])
]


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
    def of(cls, config: Any) -> CropSettings:
        """Those of a model's config."""
        steps = {step["type"]: step for step in config.test_dataloader.dataset.pipeline}
        return cls(
            next(step["input_size"] for step in steps.values() if "input_size" in step),
            steps.get("GetBBoxCenterScale", {}).get("padding", CROP_PADDING),
            "SmoothAffine" in steps,
            "ShadeOutsideBox" in steps,
            steps.get("ShadeOutsideBox", {}).get("blank_patches", 0),
            *(config.model.get("data_preprocessor", {}).get(key) for key in ("mean", "std")),
        )


def is_plain(config: Any) -> bool:
    """Whether ``cut`` does all that a config's test pipeline and preprocessor do."""
    preprocessor = config.model.get("data_preprocessor", {})
    steps = config.test_dataloader.dataset.pipeline
    return (
        set(preprocessor) == {"type", "mean", "std", "bgr_to_rgb"}
        and (preprocessor["type"], preprocessor["bgr_to_rgb"]) == ("PoseDataPreprocessor", True)
        and [step["type"] for step in steps] in _PLAIN_ORDERS
        and all(set(step) <= {"type", *_PLAIN_STEPS[step["type"]]} for step in steps)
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
    factor = oversampling(1 / zoom) if settings.antialias else 1
    start, end = np.zeros(2, int), size
    if settings.shade:
        corners = corners * zoom + warp[:, 2]
        margin = BOX_MARGIN * np.ptp(corners, axis=0).max()
        corners = corners + [[-margin], [margin]]
        start, end = _shown(corners.round().clip(0, size), settings.blank_patches, size)
    # Sampling takes the longest, and half of a standing person's crop is blank.
    (left, top), (right, bottom), warp[:, 2] = start, end, warp[:, 2] - start
    crop = np.zeros((size[1], size[0], 3), np.uint8)
    crop[top:bottom, left:right] = averaged_warp(image, warp, end - start, factor)
    if settings.shade:
        crop = shade_outside(crop, corners, settings.blank_patches, MEAN_RGB)
    pixels = np.empty((3, *crop.shape[:2]), np.float32)
    for plane, mean, std, out in zip(
        cv2.split(crop), settings.mean, settings.std, pixels, strict=True
    ):
        cv2.LUT(plane, (_LEVELS - np.float32(mean)) / np.float32(std), out)
    return Cut(pixels, centre, size / zoom)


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
    size = np.array(crop.shape[1::-1])
    (left, top), (right, bottom) = box = box.round().clip(0, size).astype(int)
    shaded = cv2.convertScaleAbs(crop, alpha=0.4, beta=0.6 * 118)
    shaded[top:bottom, left:right] = crop[top:bottom, left:right]
    (left, top), (right, bottom) = _shown(box, blank_patches, size)
    row = np.tile(np.array(blank, np.uint8), (size[0], 1))  # Whole rows are copied far faster.
    shaded[:top] = shaded[bottom:] = row
    shaded[:, :left], shaded[:, right:] = row[:left], row[right:]
    return shaded


def _shown(box: np.ndarray, patch: int, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The corners of the patches that a box (2, 2) touches; without patches, of the whole crop."""
    if not patch:
        return np.zeros(2, int), size
    start, end = box[0] // patch * patch, np.ceil(box[1] / patch) * patch
    return start.astype(int), np.minimum(end, size).astype(int)
