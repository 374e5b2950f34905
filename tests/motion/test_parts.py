"""The fit's parts, each against something that shares no code with it."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from feater_mm.geometry.skeleton import MIRROR, POINT_NAMES, mirror_rotations
from feater_mm.motion.figure import SEGMENT, Figure, both, chained
from feater_mm.motion.filters import spline
from feater_mm.motion.measures import tilt_error
from feater_mm.motion.sides import untangle
from feater_mm.motion.solver import UNKNOWNS, NormalEquations
from feater_mm.motion.steps import refine
from feater_mm.motion.terms import rotation_vectors
from feater_mm.structures.camera import Background
from feater_mm.tracking.background import straight_edges
from tests.clips import BODY, MODEL
from tests.takes import camera_for, raw_clip, track_of, walk, with_seen

SEEDS = st.integers(0, 2**31)
LEGS = [
    at
    for at, name in enumerate(POINT_NAMES)
    if name.endswith(("knee", "ankle", "heel", "foot", "toe"))
]


@given(SEEDS)
def test_the_figures_points_are_the_skinned_bodys(seed):
    rng = np.random.default_rng(seed)
    vectors, betas = rng.normal(0, 0.6, (24, 3)), rng.normal(0, 1, 10).astype(np.float32)
    local = Rotation.from_rotvec(vectors).as_matrix().astype(np.float32)[None]
    figure, pelvis = Figure(BODY, betas), rng.normal(size=(1, 3))
    poses = figure.poses(figure.motion(chained(local), pelvis), 34)
    true = BODY(torch.tensor(local), torch.tensor(betas)[None]).points[:, :34].numpy()
    assert_allclose(poses.joints, true + pelvis, atol=1e-3)
    assert_allclose(poses.rotations, local, atol=1e-5)
    assert_allclose(
        rotation_vectors(local[0]), Rotation.from_rotvec(vectors).as_rotvec(), atol=1e-3
    )


def test_the_banded_step_is_the_dense_least_squares_one():
    rng, frames = np.random.default_rng(0), 4
    equations, rows, wanted = NormalEquations(frames), [], []

    def dense(residual, weight, *parts):
        rows.append(np.zeros((frames, UNKNOWNS)))
        for where, values in parts:
            rows[-1][where] += values * weight**0.5
        wanted.append(-residual * weight**0.5)

    own, errors = rng.normal(size=(frames, UNKNOWNS, 50)), rng.normal(size=(frames, 50))
    equations.add(own, errors)
    for t, r in np.ndindex(errors.shape):
        dense(errors[t, r], 1, (t, own[t, :, r]))
    weights = rng.uniform(size=(frames - 1, 50))
    equations.add_changes(own, errors[1:], weights)
    for t, r in np.ndindex(weights.shape):
        dense(errors[t + 1, r], weights[t, r], (t, -own[t, :, r]), (t + 1, own[t + 1, :, r]))
    stencil, turns = rng.normal(size=(2, 3)), rng.normal(size=(2, len(SEGMENT) + 1, 3))
    equations.add_shifts(stencil, turns[:, 0], np.tile(7 * np.eye(3), (2, 1, 1)))
    equations.add_turns(stencil, turns[:, 1:], np.full((2, len(SEGMENT)), 7))
    for t, k in np.ndindex(2, UNKNOWNS):
        dense(turns[t].flat[k], 7, ((slice(t, t + 3), k), stencil[t]))
    step = np.linalg.lstsq(np.reshape(rows, (len(rows), -1)), wanted, rcond=None)[0]
    assert_allclose(equations.solve().ravel(), step, atol=1e-9)


@given(SEEDS)
def test_the_spline_keeps_a_line_at_any_timestamps_and_halves_its_frequency(seed):
    times = np.cumsum(np.random.default_rng(seed).uniform(0.008, 0.012, 300))
    values = np.column_stack([3 * times, np.sin(2 * np.pi * 4 * times)])
    assert_allclose(
        spline(times, values, np.ones(300), 4)[50:-50], values[50:-50] * (1, 0.5), atol=0.04
    )


def confused(track, rows, columns):
    seen = track.observations[0].points_img.copy()
    seen[np.ix_(rows, columns)] = seen[np.ix_(rows, np.take(MIRROR, columns))]
    return with_seen(track, points_img=seen)


@pytest.mark.parametrize("rate", [25, 60])
def test_legs_that_a_network_swaps_and_merges_take_turns_again(rate):
    take = walk(5, rate)
    true = track_of(take, camera_for(take, (0, 1.2, 7)))
    left, right = true.observations[0].points_img[:, both("ankle"), 0].T
    # A gallop: for three steps the left leg is always the one in front.
    rows = np.flatnonzero((left < right) & (np.abs(take.times - 2.5) < 1))
    raw = confused(true, rows, LEGS)
    points, near = raw.observations[0].points_img, np.abs(left - right) < 20
    points[np.ix_(near, LEGS)] = points[np.ix_(near, np.minimum(LEGS, np.take(MIRROR, LEGS)))]
    found = untangle(take.times, raw, MODEL).observations[0].points_img
    apart = np.abs(left - right) > 40
    assert len(rows) > rate / 2
    assert_allclose(found[apart], true.observations[0].points_img[apart])


def test_legs_that_open_and_close_from_the_front_do_not_cross():
    take = walk(4, stride=0, yaw=0)
    spread = np.outer(20 * np.abs(np.sin(4 * take.times)) - 5, (1, -1))
    turns = Rotation.from_rotvec(np.outer(spread, (0, 0, 1)), degrees=True).as_matrix()
    take.rotations[:, 1:3] = turns.reshape(-1, 2, 3, 3)
    track = track_of(take, camera_for(take, (0, 1.2, 5)))
    found, given = (
        t.observations[0].points_img for t in (untangle(take.times, track, MODEL), track)
    )
    assert np.array_equal(found[spread[:, 0] > 0], given[spread[:, 0] > 0])


def test_frames_that_face_the_wrong_way_are_turned_back():
    take = walk(3, yaw=10)
    true, rows = track_of(take, camera_for(take, (0, 1, 9))), np.arange(40, 52)
    rotations = true.poses.rotations.copy()
    rotations[rows] = mirror_rotations(torch.tensor(rotations[rows])).numpy()
    rotations[rows, 0] = np.diag([-1, 1, -1]) @ rotations[rows, 0]
    raw = replace(
        confused(true, rows, range(len(MIRROR))), poses=replace(true.poses, rotations=rotations)
    )
    found = untangle(take.times, raw, MODEL)
    assert_allclose(found.poses.rotations, true.poses.rotations, atol=0.06)
    assert_allclose(found.observations[0].points_img, true.observations[0].points_img)


def test_a_rooms_edges_give_up_and_the_focal_length():
    take, rng = walk(1, stride=0), np.random.default_rng(0)
    camera, image = camera_for(take, (3, 2.5, 4), focal=900), np.full((720, 1280, 3), 200, np.uint8)
    pose = camera.world_from_cam[0]
    for axis in np.eye(3)[np.arange(75) % 3]:
        ends = rng.uniform((-5, 0, -5), (1.5, 2.5, 1)) + np.outer((0, 1.2), axis)
        pixels = (ends - pose[:3, 3]) @ pose[:3, :3] @ camera.intrinsics.T
        a, b = (16 * pixels[:, :2] / pixels[:, 2:]).round().astype(int).tolist()
        cv2.line(image, a, b, (40, 40, 40), 3, cv2.LINE_AA, 4)
    raw = raw_clip(take, camera, assumed_focal=1300)
    shown = Background(edges=straight_edges(image, [])), *raw.camera.backgrounds[1:]
    clip = refine(replace(raw, cameras=(replace(raw.camera, backgrounds=shown),)))
    assert tilt_error(clip, pose[1, :3]) < 1
    assert clip.camera.focal == pytest.approx(900, rel=0.08)
