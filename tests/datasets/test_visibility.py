from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mmengine.dataset import Compose

from feater_mm.datasets import (
    GenerateMeshTargets,
    KeypointsToPoints,
    ShadeOutsideBox,
    SmoothAffine,
)
from feater_mm.datasets.visibility import hidden_by
from feater_mm.geometry.skeleton import COCO_NAMES, POINT
from feater_mm.targets import Visibility

FLAGS = {"left_ankle": 0, "left_wrist": 1}


def sample(labels):
    """A COCO person without a left ankle, with a hidden left wrist, and a knee out of the box."""
    keypoints = np.array([(50, 10 + 4 * i, FLAGS.get(n, 2)) for i, n in enumerate(COCO_NAMES)])
    keypoints[COCO_NAMES.index("left_knee"), 0] = 90
    results = {
        "dataset": SimpleNamespace(_metainfo={"keypoint_id2name": dict(enumerate(COCO_NAMES))}),
        "raw_ann_info": {"keypoints": keypoints.ravel().tolist()},
        "keypoints": keypoints[None, :, :2].astype(np.float32),
        "keypoints_visible": keypoints[None, :, 2].clip(0, 1),
        "img": np.full((100, 100, 3), 255, np.uint8),
        "img_shape": (100, 100),
        "bbox": np.array([[40, 5, 59, 95]], np.float32),
    }
    return KeypointsToPoints(labels)(results)


def cropped(results, flip, *more):
    from mmpose.datasets.transforms import GetBBoxCenterScale, RandomFlip

    steps = [GetBBoxCenterScale(), RandomFlip(float(flip)), SmoothAffine((112, 112))]
    return Compose([*steps, *more])(results)


@pytest.mark.parametrize("flip", [False, True])
@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("coco", "ABSENT ABSENT HIDDEN UNKNOWN VISIBLE ABSENT"),
        ("partial", "UNKNOWN UNKNOWN PRESENT UNKNOWN PRESENT ABSENT"),
        ("model", "UNKNOWN UNKNOWN UNKNOWN UNKNOWN UNKNOWN ABSENT"),
    ],
)
def test_each_kind_of_label_says_only_what_it_knows(labels, expected, flip):
    states = cropped(sample(labels), flip, GenerateMeshTargets())["target_visibility"][0]
    side = "right" if flip else "left"
    parts = ("ankle", "heel", "wrist", "hand", "elbow", "knee")
    assert [Visibility(states[POINT[f"{side}_{part}"]]).name for part in parts] == expected.split()


def test_an_occluder_hides_the_points_under_it():
    mask = np.zeros((100, 100), np.uint8)
    mask[:12] = 1
    states = hidden_by(mask, sample("coco"))["visibility"][0]
    assert states[POINT["nose"]] == Visibility.HIDDEN
    assert states[POINT["left_eye"]] == Visibility.VISIBLE
    assert states[POINT["pelvis"]] == Visibility.UNKNOWN  # Unlabelled points lie at (0, 0).


@given(st.integers(20, 60), st.integers(2, 25))
def test_patches_are_blank_exactly_where_the_box_does_not_reach(left, width):
    results = sample("coco") | {"bbox": np.array([[left, 20, left + width, 80]], np.float32)}
    crop = cropped(results, False, ShadeOutsideBox(blank_patches=14))["img"]
    patches = crop.reshape(8, 14, 8, 14, 3).swapaxes(1, 2).reshape(64, -1, 3)
    blank = (np.abs(patches - (103.53, 116.28, 123.675)) < 0.5).all((1, 2))
    assert blank.any() and (blank == (patches < 255).all((1, 2))).all()
