"""Simulated views of known motion, with errors like a network's."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from feater_mm import load_clip, save_clip
from feater_mm.biomechanics.measurements import measure
from feater_mm.errors import InputError
from feater_mm.fusion.fuse import fuse
from feater_mm.geometry.skeleton import LIMB_NAMES, POINT
from feater_mm.motion.sides import LEGS, exchanged
from tests.clips import MODEL
from tests.studio import film
from tests.takes import jump, walk, with_seen

LIMBS = [POINT[name] for name in LIMB_NAMES]
WALK = walk(2)


def error(clip, take=WALK, track=0, first=0):
    """In millimetres, with no alignment."""
    own = clip.tracks[track]
    true = take.points()[first + own.frames][:, LIMBS]
    return 1000 * np.linalg.norm(clip.in_world(own).joints[:, LIMBS] - true, axis=2).mean()


def changed(clip, change):
    return replace(clip, tracks=tuple(map(change, clip.tracks)))


@pytest.mark.parametrize("unit", [1, 1000])
def test_two_distorted_views_give_the_motion_in_metres_on_the_floor(unit):
    clip = fuse(*film([WALK], 2, lens=(-0.9, 0.3, 0.02, -0.02), unit=unit))
    assert len(clip.tracks) == 1 and error(clip) < 15
    assert all(1 < camera.reprojection_error < 6 for camera in clip.cameras)


def test_an_unknown_unit_is_refused():
    with pytest.raises(InputError, match=r"cam_0, cam_1 make a metre about 3\.\d+ units"):
        fuse(*film([WALK], 2, unit=3.28))


def test_z_may_point_down():
    clip = fuse(*film([WALK], 2, axes=np.diag([1, -1, -1, 1]) @ np.eye(4)[[2, 0, 1, 3]]))
    heights = clip.in_world(clip.tracks[0]).joints[:, LIMBS, 1]
    assert np.abs(heights - WALK.points()[:, LIMBS, 1]).mean() < 0.01


def test_without_a_floor_in_the_file_the_feet_give_one():
    clips, cameras = film([WALK])
    origin = np.linalg.inv(cameras[0].world_from_cam)
    with pytest.warns(UserWarning, match="not on the floor"):
        clip = fuse(clips, [replace(c, world_from_cam=origin @ c.world_from_cam) for c in cameras])
    heights = clip.in_world(clip.tracks[0]).joints[:, LIMBS, 1]
    assert np.abs(heights - WALK.points()[:, LIMBS, 1]).mean() < 0.02


def test_videos_are_synchronised_across_two_seconds_and_frame_rates():
    take = walk(4.5, 60, yaw=60)
    rows = {0: slice(60, None, 2), 1: slice(0, 220), 2: slice(119, None, 2)}
    clip = fuse(*film([take], rows=rows))
    offsets = [camera.time_offset for camera in clip.cameras]
    np.testing.assert_allclose(offsets, [0, 1, -59 / 60], atol=0.008)
    assert (
        error(clip, replace(take, **{k: v[60::2] for k, v in vars(take).items() if k != "body"}))
        < 20
    )


def test_people_are_matched_though_one_tracker_confuses_them():
    takes = [walk(3, at=(0, 0, 0.6)), walk(3, stride=0.7, yaw=-90, at=(0, 0, -0.6))]
    clips, cameras = film(takes)
    a, b = clips[1].tracks
    mixed = (type(a).concatenate([x[:60], y[60:]]) for x, y in ((a, b), (b, a)))
    clips[1] = replace(clips[1], tracks=tuple(mixed))
    clip = fuse(clips, cameras)
    assert [len(track) for track in clip.tracks] == [90, 90]
    assert all(min(error(clip, take, at) for at in (0, 1)) < 15 for take in takes)


@pytest.mark.parametrize("parts", [LEGS, None])
def test_a_view_with_left_and_right_exchanged_is_put_right(parts):
    clips, cameras = film([WALK])
    true = clips[0].tracks[0].observations[0]
    wrong = exchanged(true, np.ones(60, bool), MODEL, parts)
    clips[0] = changed(clips[0], lambda track: replace(track, observations=(wrong,)))
    clip = fuse(clips, cameras)
    off = np.abs(clip.tracks[0].observations[0].points_img - true.points_img)[:, LIMBS]
    assert np.mean(off > 10) < 0.03 and error(clip) < 15


def test_wrong_joints_in_one_view_count_for_little():
    clips, cameras = film([WALK], 4)
    points = clips[2].tracks[0].observations[0].points_img.copy()
    points[15:45, [POINT["left_wrist"], POINT["right_knee"], POINT["left_ankle"]]] += 90
    clips[2] = changed(clips[2], lambda track: with_seen(track, points_img=points))
    assert error(fuse(clips, cameras)) < 12


def test_a_person_goes_on_while_only_one_camera_shows_them():
    take = walk(3)
    clips, cameras = film([take], 2)
    clips[0] = changed(clips[0], lambda track: track[:55])
    clip = fuse(clips, cameras)
    assert [len(track) for track in clip.tracks] == [90] and error(clip, take) < 30


def test_a_camera_that_shows_nobody_is_named():
    clips, cameras = film([WALK])
    clips[0] = replace(clips[0], tracks=())
    with pytest.warns(UserWarning, match="Nobody was found in camera cam_0"):
        clip = fuse(clips, cameras)
    assert error(clip) < 15 and clip.camera.reprojection_error is None
    with pytest.raises(InputError, match="Nobody was found in camera cam_0"):
        fuse(clips[:2], cameras[:2])


def test_a_moved_camera_another_take_and_exchanged_videos_are_named():
    clips, cameras = film([WALK], 4)
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler("x", 5, degrees=True).as_matrix()
    moved = replace(cameras[3], world_from_cam=cameras[3].world_from_cam @ turn)
    with pytest.raises(InputError, match="camera cam_3 does not agree"):
        fuse(clips, [*cameras[:3], moved])
    with pytest.raises(InputError, match="camera cam_3 does not agree"):
        fuse([*clips[:3], film([jump()], 4)[0][3]], cameras)
    with pytest.raises(InputError, match="camera cam_0, cam_1 does not agree"):
        fuse([clips[1], clips[0]], cameras[:2])


def test_a_saved_result_keeps_every_camera_and_what_it_saw(tmp_path):
    clips, cameras = film([WALK], lens=(-0.2, 0, 0, 0))
    clips[0] = changed(clips[0], lambda track: track[:30])
    clip = fuse(clips, cameras, rate=36)
    knee = measure(clip, clip.tracks[0]).angles["left_knee_flexion"]
    assert np.isfinite(knee).all()
    for path in save_clip(clip, tmp_path / "take", ["json", "npz"]):
        loaded = load_clip(path, MODEL.body)
        assert loaded.slow_motion == pytest.approx(1.2) and error(loaded) < 15
        for ours, theirs in zip(loaded.cameras, clip.cameras, strict=True):
            assert (ours.name, ours.distortion) == (theirs.name, theirs.distortion)
            np.testing.assert_allclose(ours.world_from_cam, theirs.world_from_cam)
        again = measure(loaded, loaded.tracks[0]).angles["left_knee_flexion"]
        np.testing.assert_allclose(again, knee, atol=0.01)
