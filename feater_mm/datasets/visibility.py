"""Each kind of dataset's occlusion labels, as a ``Visibility`` per point."""

import numpy as np

from feater_mm.geometry.skeleton import FACE_NAMES, POINT
from feater_mm.targets import Visibility

_FACE = [POINT[name] for name in FACE_NAMES]
_COCO_FLAGS = np.array([Visibility.ABSENT, Visibility.HIDDEN, Visibility.VISIBLE])
_ENDS, _LIMBS = np.array(
    [
        (POINT[f"{side}_{end}"], POINT[f"{side}_{limb}"])
        for side in ("left", "right")
        for end, limb in (("hand", "wrist"), ("big_toe", "ankle"), ("heel", "ankle"))
    ]
).T


def visibility_of_labelled(labelled: np.ndarray) -> np.ndarray:
    """For a dataset that says no more than which points it labels."""
    return np.where(labelled, Visibility.PRESENT, Visibility.UNKNOWN)


def visibility_of_coco(flags: np.ndarray) -> np.ndarray:
    """From COCO's flags (P,) of 0, 1 or 2, with -1 for the points that it lacks."""
    states = np.where(flags < 0, Visibility.UNKNOWN, _COCO_FLAGS[flags.clip(0, 2)])
    # Without this, nothing would keep a photo with no ankle from showing a heel.
    orphans = (states[_LIMBS] == Visibility.ABSENT) & (states[_ENDS] == Visibility.UNKNOWN)
    states[_ENDS[orphans]] = Visibility.ABSENT
    return states


def visibility_of_rendered(visible: np.ndarray) -> np.ndarray:
    """From a renderer's truth (P,). As in COCO, a hidden point of the face counts as absent."""
    states = np.where(visible, Visibility.VISIBLE, Visibility.HIDDEN)
    states[_FACE] = np.where(visible[_FACE], Visibility.VISIBLE, Visibility.ABSENT)
    return states


def hidden_by(mask: np.ndarray, results: dict) -> dict:
    """The sample's ``visibility``, if it has one, after covering the pixels of ``mask`` (H, W)."""
    if "visibility" not in results:
        return {}
    pixels = results["keypoints"].round().clip(0, np.array(mask.shape[::-1]) - 1).astype(int)
    under_mask = mask[pixels[..., 1], pixels[..., 0]] > 0
    covered = under_mask & (results["visibility"] >= Visibility.PRESENT)
    return {"visibility": np.where(covered, Visibility.HIDDEN, results["visibility"])}
