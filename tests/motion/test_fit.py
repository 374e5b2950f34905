"""The fit, on known motion that is observed with a network's kind of errors."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from feater_mm.body import Body
from feater_mm.errors import InputError
from feater_mm.geometry.skeleton import POINT_NAMES
from feater_mm.motion import measures, terms
from feater_mm.motion.figure import Figure, both
from feater_mm.motion.fit import fit
from feater_mm.motion.steps import refine
from feater_mm.structures.clip import Clip
from feater_mm.structures.track import Track
from feater_mm.synthetic.mocap import load_motions
from feater_mm.synthetic.takes import Take
from tests.clips import BODY, MODEL
from tests.takes import backgrounds_of, camera_for, jump, raw_clip, track_of, walk, with_seen

SIDE, FRONT, ABOVE = (0, 1.4, 6), (7, 1.4, 0.5), (-4.5, 3, -4.5)


def joints_of(clip, at=0):
    return clip.in_world(clip.tracks[at]).joints


def distance(joints):
    return np.linalg.norm(joints[-1, 0, ::2] - joints[0, 0, ::2])


def stature(track):
    return Figure(BODY, track.poses.betas[0]).stature


def planted(take):
    """The frames (T, 2) in which each foot truly stands still, as in those before and after."""
    moves = np.linalg.norm(np.diff(take.points()[:, both("ankle")], axis=0), axis=2) > 1e-4
    moves = np.pad(moves, ((2, 2), (0, 0)), constant_values=True)
    return ~(moves[:-3] | moves[1:-2] | moves[2:-1] | moves[3:])


@pytest.mark.parametrize(("place", "rate"), [(SIDE, 30), (FRONT, 30), (ABOVE, 60), (SIDE, 15)])
def test_a_walker_plants_still_feet_on_a_level_floor_and_keeps_their_steps(place, rate):
    take = walk(rate=rate)
    camera, still = camera_for(take, place), planted(take)
    clip = refine(raw_clip(take, camera), height=take.stature)
    (track,), true = clip.tracks, take.points()[:, :29]
    assert measures.foot_speeds(clip, track)[still].mean() < 0.02
    assert np.abs(measures.sole_heights(clip, track[::5])[still[::5]]).mean() < 0.01
    assert measures.tilt_error(clip, camera.world_from_cam[0, 1, :3]) < 3
    assert distance(joints_of(clip)) == pytest.approx(distance(true), rel=0.05)
    assert measures.path_error(joints_of(clip), true) < 0.02
    assert measures.reprojection_error(clip, track) < 0.015
    assert track.contacts[still].mean() > 0.95 and 0.4 < track.contacts.mean() < 0.7
    assert stature(track) == pytest.approx(take.stature, abs=0.002)
    assert not np.ptp(track.poses.betas, axis=0).any()
    # No knee pops: none accelerates much harder than the true ones do.
    ours, theirs = (
        np.abs(np.diff(j[:, both("knee")], 2, 0)).max() for j in (joints_of(clip), true)
    )
    assert ours < 1.5 * theirs


@pytest.mark.parametrize("place", [SIDE, FRONT])
def test_a_jump_keeps_its_height_and_falls_at_g(place):
    take = jump()
    clip = refine(raw_clip(take, camera_for(take, place)), height=take.stature)
    pelvis, flying = joints_of(clip)[:, 0, 1], np.abs(take.times - 1.085) < 0.2
    assert pelvis.max() - pelvis[:5].mean() == pytest.approx(0.4, rel=0.1)
    assert -2 * np.polyfit(take.times[flying], pelvis[flying], 2)[0] == pytest.approx(
        9.81, rel=0.07
    )
    contacts = clip.tracks[0].contacts
    assert not contacts[flying].any() and contacts[:10].all() and contacts[-10:].all()


def test_held_out_captures_keep_their_path(shared):
    for motion in load_motions(shared / "data/cmu_mocap_120fps", BODY.point_template, True)[:3]:
        take = Take.of(motion, BODY, 120, 4)
        clip = refine(raw_clip(take, camera_for(take, ABOVE)), height=take.stature)
        assert measures.path_error(joints_of(clip), take.points()[:, :29]) < 0.02


def test_a_child_and_an_adult_share_the_floor_and_who_is_on_a_roof_stays_there():
    adult = walk()
    camera = camera_for(adult, (0, 1.6, 8))
    child = track_of(walk(at=(0.5, 0, -1.5)), camera, 1, size=0.75, track_id=1)
    roofer = track_of(walk(at=(0, 2, -3)), camera, 2, track_id=2)
    clip = refine(raw_clip(adult, camera, [child, roofer]), height=adult.stature)
    soles = [np.median(measures.sole_heights(clip, t[::9]).min(1)) for t in clip.tracks]
    assert_allclose(soles[:2], 0, atol=0.01)
    assert soles[2] == pytest.approx(2, abs=0.2)
    assert stature(clip.tracks[1]) / adult.stature == pytest.approx(0.75, abs=0.07)


def test_a_tall_and_a_short_adult_both_stand_on_the_floor():
    short = walk(1.5)
    camera = camera_for(short, (0, 2.3, 6))
    tall = track_of(walk(1.5, at=(0, 0, -1)), camera, 1, size=1.12, track_id=1)
    clip = refine(raw_clip(short, camera, [tall], size=0.88))
    for track in clip.tracks:
        assert np.abs(measures.sole_heights(clip, track[::9]).min(1)).max() < 0.02
    assert stature(clip.tracks[1]) > 1.15 * stature(clip.tracks[0])


def test_who_steps_onto_a_platform_stays_on_it():
    take = walk(6)
    lift = 0.3 * ((take.times - 2.7) / 0.3).clip(0, 1)
    take = replace(take, pelvises=take.pelvises + np.outer(lift, (0, 1, 0)))
    clip = refine(raw_clip(take, camera_for(take, (0, 1.3, 8))), height=take.stature)
    soles = measures.sole_heights(clip, clip.tracks[0][::6]).min(1)
    assert abs(np.median(soles[:10])) < 0.01 and np.median(soles[-10:]) == pytest.approx(
        0.3, abs=0.08
    )


def test_without_feet_in_view_depth_and_height_hold_steady():
    take = walk(4, stride=0)
    camera = camera_for(take, (1.6, 1.3, 0))
    camera.world_from_cam[:, 1, 3] += 0.4
    raw = raw_clip(take, camera)
    clip = refine(raw)
    assert not clip.tracks[0].contacts.any()
    assert np.ptp(raw.tracks[0].poses.joints[:, 0, 2]) > 0.2
    assert np.ptp(joints_of(clip)[:, 0], axis=0).max() < 0.05


def test_a_model_without_heels_or_toes_plants_feet_too():
    take = walk()
    raw = raw_clip(take, camera_for(take, SIDE))
    known = [not name.endswith(("heel", "toe")) for name in POINT_NAMES]
    track = with_seen(
        raw.tracks[0], point_scores=raw.tracks[0].observations[0].point_scores * known
    )
    clip = refine(replace(raw, tracks=(track,)))
    assert measures.foot_speeds(clip, clip.tracks[0])[planted(take)].mean() < 0.03


@pytest.mark.parametrize("zoom", [1, 1.6])
def test_a_panning_camera_is_taken_out_and_shows_its_focal_length(zoom):
    take = walk(6)
    camera = camera_for(take, (0, 1.4, 5), pans=True, focal=900)
    camera = replace(camera, zoom=np.geomspace(1, zoom, len(take.times)))
    clip = refine(raw_clip(take, camera, assumed_focal=1300), height=take.stature)
    assert measures.path_error(joints_of(clip), take.points()[:, :29]) < 0.02
    focals = clip.camera.intrinsics_at(np.array([0, -1]))[:, 0, 0]
    assert_allclose(focals, (900, 900 * zoom), rtol=0.07)
    assert np.ptp(clip.camera.world_from_cam[:, ::2, 3], axis=0)[0] < 0.1  # It is on a tripod.


def test_under_a_camera_that_is_carried_along_the_feet_give_the_travel():
    take = walk(4)
    camera = camera_for(take, (0, 1.4, 4))
    camera.world_from_cam[:, 0, 3] += np.linspace(*take.pelvises[[0, -1], 0], len(take.times))
    raw = raw_clip(take, camera)
    drifting = backgrounds_of(camera_for(take, (0, 1.4, 60), pans=True))
    clip = refine(replace(raw, cameras=(replace(raw.camera, backgrounds=drifting),)))
    assert distance(joints_of(clip)) == pytest.approx(distance(take.points()), rel=0.1)


def test_in_place_leaves_out_the_travel_and_finds_a_treadmills_steps():
    take = walk(4)
    on_a_belt = replace(
        take,
        pelvises=take.pelvises - np.outer(np.linspace(*take.pelvises[[0, -1], 0], 120), (1, 0, 0)),
    )
    for shown in (take, on_a_belt):
        clip = refine(raw_clip(shown, camera_for(shown, SIDE)), in_place=True)
        assert np.ptp(joints_of(clip)[:, 0], axis=0).max() < 0.2
        assert clip.tracks[0].contacts[planted(take)].mean() > 0.85
        assert not np.ptp(clip.camera.world_from_cam, axis=0).any()


def test_steps_towards_the_camera_show_its_focal_length():
    take = walk(5)
    clip = refine(raw_clip(take, camera_for(take, (8, 1.4, 0.3), focal=1500), assumed_focal=1000))
    assert clip.camera.focal_source == "fitted" and 1150 < clip.camera.focal < 1700


def test_calibrated_cameras_give_the_place_and_the_size_even_if_one_is_wrong():
    take = walk(2)
    cameras = tuple(camera_for(take, place) for place in (SIDE, FRONT, ABOVE))
    first, second, third = (track_of(take, c, seed, size=0.9) for seed, c in enumerate(cameras))
    third.observations[0].points_img[20:40] += 60
    views = tuple(track.observations[0] for track in (first, second, third))
    clip = Clip(MODEL, cameras, first.frames, take.times, (replace(first, observations=views),))
    clip, origin = fit(clip, calibrated=True), take.pelvises[0] * (1, 0, 1)
    true = (take.points()[:, :29] - origin) * 0.9 + origin
    assert np.linalg.norm(joints_of(clip) - true, axis=2).mean() < 0.025 and clip.cameras == cameras


def test_each_shot_has_its_own_floor():
    take = walk(2)
    cameras = [camera_for(take, place) for place in (SIDE, ABOVE)]
    first, second = (track_of(take, camera) for camera in cameras)
    raw = raw_clip(take, cameras[0])
    both_shots = Track.concatenate([first, replace(second, frames=second.frames + 60)])
    frames = np.arange(120)
    clip = refine(replace(raw, indices=frames, times=frames / 30, tracks=(both_shots,), cuts=(60,)))
    assert [(t.track_id, t.frames[0], len(t)) for t in clip.tracks] == [(0, 0, 60), (1, 60, 60)]
    assert clip.camera.world_from_cam[0, 1, 3] + 1 < clip.camera.world_from_cam[-1, 1, 3]
    for track in clip.tracks:
        assert np.abs(measures.sole_heights(clip, track[::9]).min(1)).max() < 0.02


def test_windows_leave_no_seam(monkeypatch):
    take = walk(4)
    raw = raw_clip(take, camera_for(take, SIDE))
    whole = joints_of(refine(raw))
    monkeypatch.setattr(terms, "_WINDOW", 2.0)
    assert 0 < np.abs(joints_of(refine(raw)) - whole).max() < 0.02


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("score", [0, 1])
def test_the_shortest_clips_and_unseen_people_stay_finite(count, score):
    take = walk(1)
    raw = raw_clip(take, camera_for(take, SIDE))
    track = raw.tracks[0][:count]
    track = with_seen(track, point_scores=track.observations[0].point_scores * score)
    clip = refine(replace(raw, indices=track.frames, times=take.times[:count], tracks=(track,)))
    assert np.abs(clip.tracks[0].poses.joints - track.poses.joints).max() < 0.7


@pytest.mark.parametrize(
    "options", [{"height": 175}, {"height": np.nan}, {"in_place": True, "smooth": False}]
)
def test_options_that_cannot_be_met_are_refused(options):
    take = walk(0.2)
    with pytest.raises(InputError, match="height"):
        refine(raw_clip(take, camera_for(take, SIDE)), **options)


@pytest.mark.parametrize("seed", range(8))
def test_any_estimates_at_any_timestamps_give_a_finite_result(seed):
    """As from an untrained network, a time-lapse, or a camera that is flung about."""
    rng, take = np.random.default_rng(seed), walk(0.8)
    camera = camera_for(take, rng.normal((0, 1.5, 4), 0.3, (24, 3)), pans=True)
    raw = raw_clip(take, camera, assumed_focal=900, seed=seed, noise=rng.choice([1, 10, 40]))
    scores = rng.uniform(size=raw.tracks[0].observations[0].point_scores.shape) ** rng.choice(
        [1, 9]
    )
    track = with_seen(raw.tracks[0], point_scores=scores)[rng.random(24) < 0.9]
    times = np.cumsum(rng.uniform(0.01, 1, 24) ** 2) * rng.choice([0.01, 0.1, 30])
    cuts = (int(rng.integers(1, 24)),)
    clip = refine(replace(raw, times=times, tracks=(track,), cuts=cuts), in_place=seed % 2)
    assert np.isfinite(clip.camera.world_from_cam).all() and clip.tracks
    for track in clip.tracks:
        assert np.isfinite(clip.in_world(track).joints).all()
        assert_allclose(np.linalg.det(track.poses.rotations), 1, atol=1e-3)


def test_smpl_and_a_free_mesh_are_fitted_too(smpl):
    take, body = walk(1), Body(smpl)
    raw = raw_clip(take, camera_for(take, SIDE))
    offsets = np.random.default_rng(0).normal(0.02, 0.01, (30, len(body.template), 3))
    track = replace(
        raw.tracks[0], poses=replace(raw.tracks[0].poses, vertex_offsets=np.float32(offsets))
    )
    clip = refine(
        replace(raw, model=replace(MODEL, body=body, parametric=False), tracks=(track,)), height=1.6
    )
    (track,) = clip.tracks
    assert track.poses.vertex_offsets.mean() == pytest.approx(0.02, abs=1e-3)
    assert track.poses.vertex_offsets.std() < 0.006 and track.contacts.any()
    assert Figure(body, track.poses.betas[0]).stature == pytest.approx(1.6, abs=0.01)
    assert measures.reprojection_error(clip, track) < 0.04
