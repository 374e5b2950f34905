import numpy as np
import pytest
import roma
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from torch.testing import assert_close

from feater_mm.body import Body
from feater_mm.geometry import camera
from feater_mm.geometry.kinematics import inverse_kinematics
from feater_mm.geometry.placement import place
from feater_mm.geometry.rotations import nearest_rotation, rotate, swing, twist, twist_of
from feater_mm.geometry.skeleton import (
    CHILDREN,
    NUM_POINTS,
    PARENTS,
    mirror_points,
    mirror_rotations,
    mirror_twists,
)
from tests import people

seeds = st.integers(0, 2**31).map(lambda seed: torch.Generator().manual_seed(seed))
SOLVERS = [None, 0.015]
BODY = Body()


def random_pose(rng, count=3, sigma=0.5):
    rotations = roma.rotvec_to_rotmat(sigma * torch.randn(count, 24, 3, generator=rng))
    return rotations, torch.randn(count, 10, generator=rng)


def rigid_joints(rotations, rest):
    turned, joints = [rotations[:, 0]], [rest[:, 0]]
    for joint, parent in list(enumerate(PARENTS))[1:]:
        joints.append(joints[parent] + rotate(turned[parent], rest[:, joint] - rest[:, parent]))
        turned.append(turned[parent] @ rotations[:, min(joint, 23)])
    return torch.stack(joints, 1)


def test_the_tree_is_smpls_with_hybriks_leaves():
    assert list(PARENTS) == [*people.PARENTS, 15, 22, 23, 10, 11]
    assert list(CHILDREN) == people.CHILDREN


@given(seeds)
def test_swing_is_scipys_shortest_rotation(rng):
    a, b = torch.randn(2, 3, generator=rng, dtype=torch.float64)
    assert_close(
        swing(a, b).numpy(), Rotation.align_vectors([b.numpy()], [a.numpy()])[0].as_matrix()
    )


@given(seeds, st.sampled_from([0, 1e-7, 1e-5, 1e-4, 1e-3, 1e-2]))
def test_swing_turns_nearly_opposite_vectors(rng, gap):
    a, noise = torch.randn(2, 8, 3, generator=rng)
    a[:3] = torch.eye(3)
    a = a / a.norm(dim=-1, keepdim=True)
    b = torch.nn.functional.normalize(gap * noise - a, dim=-1)
    assert roma.is_rotation_matrix(swing(a, b), 1e-5)
    assert_close(rotate(swing(a, b), a), b, atol=2e-3, rtol=0)


@given(seeds)
def test_a_rotation_is_its_swing_after_its_twist(rng):
    rotvec, axis = torch.randn(2, 5, 3, generator=rng, dtype=torch.float64)
    rotation = roma.rotvec_to_rotmat(rotvec)
    assert_close(
        swing(axis, rotate(rotation, axis)) @ twist(axis, 3 * twist_of(rotation, axis)), rotation
    )


@pytest.mark.parametrize("max_drift", SOLVERS)
@given(rng=seeds)
def test_inverse_kinematics_recovers_the_pose(max_drift, rng):
    rotations, betas = random_pose(rng)
    rest = BODY.rest_points(betas)[:, :29]
    joints = rigid_joints(rotations, rest) + torch.tensor([1.0, -2, 3])
    solved = inverse_kinematics(joints, rest, BODY.twists(rotations, betas), max_drift)
    assert_close(solved, rotations, atol=1e-3, rtol=0)


@pytest.mark.parametrize("max_drift", SOLVERS)
@pytest.mark.parametrize("case", ["parallel", "opposite", "zero", "one zero", "one opposite"])
def test_singular_bones_give_rotations_and_finite_gradients(max_drift, case):
    rest = BODY.point_template[None, :29].clone().requires_grad_()
    joints = rest.detach() * {"opposite": -1, "zero": 0}.get(case, 1)
    if case.startswith("one"):
        joints[:, 20] = joints[:, 18] - (joints[:, 20] - joints[:, 18]) * (case == "one opposite")
    twists = torch.zeros(1, 23, 2, requires_grad=True)
    solved = inverse_kinematics(joints.requires_grad_(), rest, twists, max_drift)
    assert roma.is_rotation_matrix(solved, 1e-4)
    gradients = torch.autograd.grad(
        (solved * torch.randn_like(solved)).sum(), (joints, rest, twists)
    )
    assert all(gradient.isfinite().all() for gradient in gradients)
    if case == "one opposite":
        assert rotate(solved[0, 18], torch.tensor([1.0, 0, 0]))[0] < -0.99


@pytest.mark.parametrize("max_drift", SOLVERS)
def test_inverse_kinematics_never_reads_a_value_back_from_the_device(max_drift):
    joints, twists = torch.empty(2, 29, 3, device="meta"), torch.empty(2, 23, 2, device="meta")
    assert inverse_kinematics(joints, joints, twists, max_drift).shape == (2, 24, 3, 3)


@given(seeds)
def test_mirrored_parameters_give_the_mirrored_body(rng):
    rotations, betas = random_pose(rng, 1)
    mirrored = mirror_rotations(rotations)
    assert_close(
        BODY(mirrored, betas).points,
        mirror_points(BODY(rotations, betas).points),
        atol=1e-4,
        rtol=0,
    )
    assert_close(
        BODY.twists(mirrored, betas),
        mirror_twists(BODY.twists(rotations, betas)),
        atol=1e-3,
        rtol=0,
    )


def test_a_point_one_focal_length_below_the_centre_lies_at_45_degrees():
    intrinsics = camera.pinhole(100, 201, 301)
    assert camera.project(torch.tensor([[0.0, 3, 3]]), intrinsics).tolist() == [[100, 250]]
    assert_close(camera.rays(torch.tensor([[100.0, 250]]), intrinsics), torch.tensor([[0.0, 1, 1]]))


@given(seeds)
def test_the_crop_camera_is_the_least_squares_fit(rng):
    points, noise = 0.3 * torch.randn(2, 1, 12, 3, generator=rng, dtype=torch.float64)
    true, focal = torch.tensor([[0.5, 0.1, -0.2]], dtype=torch.float64), 1000 / 256
    uv = camera.cam_to_uv(points, true, focal)
    assert_close(camera.uvd_to_cam(torch.cat([uv, points[..., 2:] / 2.2], -1), true, focal), points)

    uv = uv + 0.05 * noise[..., :2]
    rows = np.column_stack([uv.numpy().ravel(), -np.tile(np.eye(2), (12, 1))])
    inverse_scale, *shift = np.linalg.lstsq(
        rows, (points[..., :2] - uv * points[..., 2:] / focal).ravel(), None
    )[0]
    fitted = camera.fit_crop_camera(points, uv, torch.ones(1, 12), focal)
    assert_close(fitted[0].numpy(), np.array([1 / inverse_scale, *shift]))


@given(seeds, st.floats(-1, 1))
def test_a_body_off_the_axis_is_placed_where_it_was(rng, sideways):
    pelvis = torch.tensor([[3 * sideways, 0.3, 3]])
    points = BODY.pose_points(*random_pose(rng, 1))
    intrinsics = camera.pinhole(400, 1000, 600)
    to_crop = Rotation.align_vectors([[0, 0, 1]], pelvis.numpy())[0].as_matrix()
    in_crop = points @ torch.tensor(to_crop).float().T
    pixels = camera.project(points + pelvis, intrinsics)
    placement = place(in_crop, pixels, torch.ones(1, NUM_POINTS), pixels[:, 0], intrinsics)
    assert_close(placement.apply(in_crop), points + pelvis, atol=1e-3, rtol=0)


@given(seeds)
def test_a_failed_estimate_stays_in_front_of_the_camera(rng):
    points, pixels = (
        BODY.pose_points(*random_pose(rng, 1)),
        900 * torch.randn(1, NUM_POINTS, 2, generator=rng),
    )
    placement = place(
        points,
        pixels,
        torch.zeros(1, NUM_POINTS),
        torch.full((1, 2), 49.5),
        camera.pinhole(50, 100, 100),
    )
    assert placement.apply(points)[..., 2].min() > 0.09


@given(st.integers(0, 2**31), st.sampled_from([0, 1e-3, 1]))
def test_the_nearest_rotation_is_the_svds(seed, thickness):
    torch.manual_seed(seed)
    matrices = torch.randn(20, 3, 3) * torch.tensor([1, 0.3, thickness]) @ roma.random_rotmat(20)
    assert_close(nearest_rotation(matrices), roma.special_procrustes(matrices), atol=1e-4, rtol=0)
    line = torch.randn(3, 1) * torch.randn(3)
    assert roma.is_rotation_matrix(nearest_rotation(torch.stack([line, 0 * line])), 1e-5)
