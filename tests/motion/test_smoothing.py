import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from feater_mm.motion.smoothing import local_fit, smooth_stream
from tests.clips import MODEL, frames_of, person, pose


@given(st.integers(0, 2**31))
def test_a_quadratic_passes_through_the_fit_at_any_timestamps(seed):
    rng = np.random.default_rng(seed)
    times = np.cumsum(rng.uniform(0.005, 0.03, 21))
    times, terms = times - times[10], rng.normal(size=(3, 2, 4))
    values = np.tensordot(np.vander(times, 3, increasing=True), terms, 1)
    values[9, 0] += 50  # one wild frame
    assert_allclose(local_fit(times, values, 0.05, 2, 0.5), terms[0], atol=2e-3)


def shaken(people, seed=0):
    """The people as a network might find them, with new errors in each frame."""
    rng = np.random.default_rng(seed)
    errors = (
        Rotation.from_rotvec(rng.normal(0, 0.04, (24 * len(people), 3)))
        .as_matrix()
        .reshape(-1, 24, 3, 3)
    )
    return [
        [
            person(
                np.float32(p.rotations @ e),
                p.joints_cam[0] * rng.normal(1, 0.02),
                rng.normal(0, 0.1, 10),
            )
        ]
        for p, e in zip(people, errors, strict=True)
    ]


def joints_of(frames):
    return np.array([frame.people[0].joints_cam for frame in frames])


@pytest.mark.parametrize("rate", [30, 60])
def test_smoothing_lowers_error_and_jitter_and_a_punch_does_not_lag(rate):
    times = np.arange(rate) / rate
    truth = [person(pose(90, punch=np.exp(-(((t - 0.5) / 0.1) ** 2))), (0, 0, 4)) for t in times]
    raw = frames_of(times, shaken(truth))
    steady = list(smooth_stream(raw, MODEL))
    true, before, after = np.array([p.joints_cam for p in truth]), joints_of(raw), joints_of(steady)
    assert np.abs(after - true).mean() < 0.6 * np.abs(before - true).mean()
    assert np.abs(np.diff(after, 2, 0)).mean() < 0.3 * np.abs(np.diff(before, 2, 0)).mean()
    reach, true_reach = after[:, 21, 0], true[:, 21, 0]
    assert abs(reach.argmax() - true_reach.argmax()) <= 1 and reach.max() > true_reach.max() - 0.03
    assert len({frame.people[0].betas.tobytes() for frame in steady}) == 1
    last = steady[-1].people[0]
    assert_allclose(
        person(last.rotations, last.joints_cam[0], last.betas).vertices_cam,
        last.vertices_cam,
        atol=1e-5,
    )


def test_a_turn_through_180_degrees_does_not_spin_even_with_a_flipped_frame():
    yaws = np.linspace(90, 270, 31)
    seen = yaws + 180 * (np.arange(31) == 20)
    raw = frames_of(np.arange(31) / 30, shaken([person(pose(yaw), (0, 0, 4)) for yaw in seen]))
    for frame, yaw in zip(smooth_stream(raw, MODEL), yaws, strict=True):
        assert (
            Rotation.from_matrix(frame.people[0].rotations[0] @ pose(yaw)[0].T).magnitude() < 0.15
        )
