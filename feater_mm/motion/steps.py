"""The steps between a clip's raw estimates and its result."""

from feater_mm.motion import smoothing
from feater_mm.motion.floor import find_floor
from feater_mm.structures.clip import Clip


def refine(clip: Clip, smooth: bool = True) -> Clip:
    """What ``feater infer`` and ``Inferencer.clip`` do once every frame has been estimated."""
    if smooth and clip.is_video:
        clip = smoothing.smooth(clip)
    return find_floor(clip)
