"""Poses are built by aiming bones. At rest, x is to the body's left, y up and z to its front."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from feater_mm.biomechanics.angles import joint_angles
from feater_mm.geometry.kinematics import local_rotations
from feater_mm.geometry.skeleton import PARENTS, POINT, mirror_rotations, other_side
from tests.clips import BODY

REST = BODY.point_template.numpy()
CHAINS = (("hip", "knee", "ankle"), ("shoulder", "elbow", "wrist"))


def standing(**turns):
    """Straight limbs hang down. Each turn, (axes, degrees), moves a joint and all beyond it."""
    rotations = np.tile(np.eye(3), (24, 1, 1))
    for side in ("left", "right"):
        for chain in CHAINS:
            joints = [POINT[f"{side}_{part}"] for part in chain]
            for joint, bone in zip(joints, np.diff(REST[joints], axis=0), strict=False):
                rotations[joint] = Rotation.align_vectors([0, -1, 0], bone)[0].as_matrix()
    for name, turn in turns.items():  # Give the outer joints first.
        moved = {POINT[name]}
        for joint, parent in enumerate(PARENTS[:24]):
            moved |= {joint} if parent in moved else set()
        moved = sorted(moved)
        rotations[moved] = Rotation.from_euler(*turn, degrees=True).as_matrix() @ rotations[moved]
    return local_rotations(torch.tensor(rotations)[None])


def assert_angles(rotations, **expected):
    for name, (value,) in joint_angles(rotations.numpy(), REST).items():
        assert value == pytest.approx(expected.get(name, 0), abs=0.1), name


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        ({}, {}),
        ({"right_knee": ("x", 130)}, {"knee_flexion": 130}),
        ({"right_knee": ("x", -5)}, {"knee_flexion": -5}),
        (
            {"right_knee": ("x", 90), "right_hip": ("x", -110)},
            {"knee_flexion": 90, "hip_flexion": 110},
        ),
        (
            {"right_hip": ("XZY", (-40, 15, 25))},
            {"hip_flexion": 40, "hip_adduction": 15, "hip_rotation": 25},
        ),
        ({"right_ankle": ("x", 30)}, {"ankle_dorsiflexion": -30}),
        ({"right_elbow": ("x", -140)}, {"elbow_flexion": 140}),
        ({"right_shoulder": ("y", 40)}, {"shoulder_rotation": 40}),
        ({"right_shoulder": ("z", -90)}, {"shoulder_abduction": 90, "shoulder_elevation": 90}),
        (
            {"right_shoulder": ("x", -150)},
            {"shoulder_flexion": 150, "shoulder_elevation": 150, "shoulder_plane": 90},
        ),
    ],
)
def test_a_limbs_angles_come_back_on_either_side(turns, expected):
    pose, right = standing(**turns), {f"right_{name}": value for name, value in expected.items()}
    assert_angles(pose, **right)
    assert_angles(mirror_rotations(pose), **{other_side(k): value for k, value in right.items()})


def test_the_trunk_bends_against_the_pelvis_and_leans_against_gravity():
    assert_angles(standing(spine1=("x", 30)), trunk_flexion=30, trunk_lean=30)
    assert_angles(standing(pelvis=("xy", (100, 70))), trunk_lean=100)
    assert_angles(standing(spine2=("z", 20)), trunk_side_bend=20)
    assert_angles(standing(spine1=("y", 35)), trunk_rotation=35)


@given(st.floats(0, 150), st.floats(-180, 180), st.floats(-2, 2))
def test_the_knees_angle_is_that_between_its_joints_for_any_heading_and_shape(bend, yaw, shape):
    pose = standing(left_knee=("x", bend), left_hip=("x", -30), pelvis=("y", yaw)).float()
    betas = torch.full((1, 10), shape)
    leg = BODY.pose_points(pose, betas)[0, [POINT[f"left_{part}"] for part in CHAINS[0]]]
    thigh, shin = torch.nn.functional.normalize(leg.diff(dim=0).double())
    found = joint_angles(pose.numpy(), BODY.rest_points(betas)[0].numpy())["left_knee_flexion"]
    assert abs(found[0]) == pytest.approx(np.degrees(np.arccos(min(thigh @ shin, 1))), abs=1)
