"""A decoded video frame as ordinary RGB, whichever way its colours are coded."""

from functools import cache
from typing import Any

import cv2
import numpy as np

_UNSPECIFIED, _BT2020, _PQ, _HLG = 2, 9, 16, 18  # the code points of ITU-T H.273
_REFERENCE_WHITE = 203  # cd/m²: what ITU-R BT.2408 maps to SDR's white
_HLG_PEAK, _HLG_GAMMA = 1000, 1.2  # of BT.2100's reference display
_SDR_GAMMA = 2.4
_LUMINANCE = np.array([[0.2627, 0.6780, 0.0593]], np.float32)
_BT709_FROM_BT2020 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
)
_LEVELS = np.linspace(0, 1, 2**16)


def to_rgb(picture: Any, width: int, height: int) -> np.ndarray:
    """The picture (height, width, 3) in uint8. HDR's highlights above white are clipped."""
    options: dict[str, Any] = {"width": width, "height": height}
    is_hd = picture.width >= 1280 or picture.height > 576
    if picture.colorspace == _UNSPECIFIED and is_hd and not picture.format.is_rgb:
        options["src_colorspace"] = "ITU709"  # as players assume, where FFmpeg takes BT.601
    if picture.color_trc not in (_PQ, _HLG):
        return picture.to_ndarray(format="rgb24", **options)

    light = _linear(picture.color_trc).take(picture.to_ndarray(format="rgb48le", **options))
    if picture.color_trc == _HLG:  # Its light is the scene's, which a display shows with a gamma.
        light *= cv2.pow(cv2.transform(light, _LUMINANCE), _HLG_GAMMA - 1)[..., None]
    primaries = _BT709_FROM_BT2020 if picture.color_primaries in (_BT2020, _UNSPECIFIED) else None
    peak = 10_000 if picture.color_trc == _PQ else _HLG_PEAK
    scale = (len(_LEVELS) - 1) * peak / _REFERENCE_WHITE
    light = cv2.transform(light, scale * (np.eye(3) if primaries is None else primaries))
    return _encoded().take(light.clip(0, len(_LEVELS) - 1, out=light).astype(np.uint16))


@cache
def _linear(transfer: int) -> np.ndarray:
    """Each 16-bit level's light in [0, 1], by BT.2100's formulas."""
    if transfer == _HLG:
        bright = np.exp((_LEVELS - 0.55991073) / 0.17883277) + 0.28466892
        return np.where(_LEVELS <= 0.5, _LEVELS**2 / 3, bright / 12).astype(np.float32)
    root = _LEVELS ** (1 / 78.84375)
    ratio = (root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)
    return (ratio ** (1 / 0.1593017578125)).astype(np.float32)


@cache
def _encoded() -> np.ndarray:
    return (255 * _LEVELS ** (1 / _SDR_GAMMA)).round().astype(np.uint8)
