"""A simulated walk from the side, through the fit and into the files."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from feater_mm import save_clip
from feater_mm.biomechanics.measurements import measure
from feater_mm.biomechanics.strides import find_strides
from feater_mm.errors import InputError
from feater_mm.fusion.fuse import fuse
from feater_mm.geometry.skeleton import POINT
from feater_mm.motion.steps import refine
from feater_mm.outputs.plot import figure_of
from tests.studio import film
from tests.takes import camera_for, raw_clip, walk, with_seen

TAKE, PERIOD = walk(10 / 3), 1 / 0.9
SPEED = np.ptp(TAKE.pelvises[:, 0]) / TAKE.times[-1]
RAW = raw_clip(TAKE, camera_for(TAKE, (0, 1.2, 5)), noise=0.5)


@pytest.fixture(scope="module")
def clip():
    return refine(RAW, height=TAKE.stature)


def table(path):
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    return {name: [row[name] for row in rows] for name in rows[0]}


def assert_the_walks(strides):
    assert len(strides) >= 3
    np.testing.assert_allclose(strides, [[SPEED * PERIOD, PERIOD, SPEED]] * len(strides), 0.04)


def test_the_tables_hold_the_walk(clip, tmp_path):
    frames, strides = map(table, save_clip(clip, tmp_path / "walk", ["csv"]))
    assert frames["frame"] == list(map(str, range(100))) and set(frames["left_contact"]) == {
        "0",
        "1",
    }
    assert np.double(frames["pelvis_speed_mps"]).mean() == pytest.approx(SPEED, rel=0.05)
    leg = TAKE.points()[:, [POINT[f"left_{part}"] for part in ("hip", "knee", "ankle")]]
    thigh, shin = (
        np.arctan2(bone[:, 0], -bone[:, 1]) for bone in np.diff(leg, axis=1).swapaxes(0, 1)
    )
    assert np.abs(np.double(frames["left_knee_flexion_deg"]) - np.degrees(thigh - shin)).mean() < 3
    assert_the_walks(np.double([strides[name] for name in ("length_m", "time_s", "speed_mps")]).T)


def test_slow_motion_at_its_true_rate_and_in_place_measures_the_same():
    slow = refine(replace(RAW, times=4 * RAW.times), height=TAKE.stature, in_place=True, rate=30)
    found = measure(slow, slow.tracks[0])
    np.testing.assert_allclose([found.times, slow.times / 4], [TAKE.times] * 2)
    assert_the_walks([(stride.length, stride.time, stride.speed) for stride in found.strides])
    with pytest.raises(InputError, match="frames a second"):
        refine(RAW, rate=0)


@pytest.mark.parametrize("cameras", [1, 3])
def test_on_a_treadmill_lengths_are_over_the_belt(cameras):
    take = replace(TAKE, pelvises=TAKE.pelvises - np.outer(TAKE.times - 5 / 3, (SPEED, 0, 0)))
    if cameras == 1:
        raw = raw_clip(take, camera_for(take, (0, 1.2, 5)), noise=0.5)
        clip = refine(raw, height=take.stature, in_place=True)
    else:
        clip = fuse(*film([take], cameras))
    found = measure(clip, clip.tracks[0])
    assert np.ptp(found.pelvis[:, 0]) < 0.3
    assert_the_walks([(stride.length, stride.time, stride.speed) for stride in found.strides])


def test_what_was_not_seen_is_empty(clip, tmp_path):
    scores = clip.tracks[0].observations[0].point_scores.copy()
    scores[10:20, POINT["left_ankle"]] = 0.1
    track = with_seen(clip.tracks[0], point_scores=scores)[np.r_[:50, 60:100]]
    save_clip(replace(clip, tracks=(track,)), tmp_path / "walk", ["csv", "trc"])
    empty = {name for name, cells in table(tmp_path / "walk.csv").items() if "" in cells}
    assert empty == {"left_knee_flexion_deg", "left_ankle_dorsiflexion_deg"}

    lines = (tmp_path / "walk/track_0.trc").read_text().splitlines()
    header = dict(zip(*(line.split("\t") for line in lines[1:3]), strict=True))
    assert [header[key] for key in ("DataRate", "NumFrames", "Units")] == ["30", "100", "m"]
    names, rows = lines[3].split("\t"), np.loadtxt(lines[5:], delimiter="\t")
    assert rows.shape == (100, 2 + 3 * int(header["NumMarkers"]))
    height = rows[:, names.index("LAnkle") + 1]
    assert np.flatnonzero(np.isnan(height)).tolist() == np.r_[10:20, 50:60].tolist()
    assert np.nanmean(np.abs(height - TAKE.points()[:, POINT["left_ankle"], 1])) < 0.02


def test_opensim_loads_the_markers(clip, tmp_path):
    opensim = pytest.importorskip("opensim")
    save_clip(clip, tmp_path / "walk", ["trc"])
    markers = opensim.TimeSeriesTableVec3(str(tmp_path / "walk/track_0.trc"))
    knee = clip.in_world(clip.tracks[0]).joints[7, POINT["right_knee"]]
    np.testing.assert_allclose(markers.getDependentColumn("RKnee")[7].to_numpy(), knee, atol=1e-4)


def test_the_plot_has_both_sides(clip, tmp_path):
    found = measure(clip, clip.tracks[0])
    left, right = figure_of(found, clip.tracks[0].frames, "").axes[2].lines
    np.testing.assert_array_equal(left.get_ydata(), found.angles["left_knee_flexion"])
    assert right.get_label() == "right"
    save_clip(clip, tmp_path / "walk", ["plot"])
    assert Image.open(tmp_path / "walk/track_0.png").size == (1000, 1200)


def test_a_rerun_leaves_no_stale_strides(clip, tmp_path):
    save_clip(clip, tmp_path / "walk", ["csv"])
    save_clip(replace(clip, tracks=(clip.tracks[0][:10],)), tmp_path / "walk", ["csv"])
    assert [path.name for path in tmp_path.iterdir()] == ["walk.csv"]


def test_hops_and_missed_contacts_make_no_strides():
    times = np.arange(120) / 30

    def strides(lag, missed=slice(0)):
        cycles, phases = np.divmod(times[:, None] + (0, lag), 1)
        feet = (1.4 * (cycles + (phases / 0.4).clip(max=1)))[..., None] * (1, 0, 0)
        contacts = phases >= 0.4
        contacts[missed, 0] = False
        return [
            (s.side, round(s.length, 3), round(s.time, 3))
            for s in find_strides(times, feet, contacts)
        ]

    assert strides(0.5)[:2] == [("left", 1.4, 1), ("right", 1.4, 1)] and not strides(0)
    assert strides(0.5, slice(35, 65)) == [(side, 1.4, 1) for side in ("right", "left", "right")]
