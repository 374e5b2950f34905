"""The command, with simulated views in place of the networks."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from feater_mm.cli import main
from feater_mm.cli.fuse import run_fusion
from feater_mm.cli.infer import Options
from feater_mm.media.video import read_frames
from tests.clips import MODEL, write_video
from tests.results import MARK
from tests.studio import film, toml_of
from tests.takes import walk


def test_each_view_gets_an_overlay_on_its_own_frames_and_through_its_lens(tmp_path, capsys):
    take, rows = walk(1.6, 10, yaw=120), {1: slice(3, None)}
    clips, cameras = film([take], 2, lens=(-3, 9, 0.1, 0.1), rows=rows, noise=0.3)
    clips = [replace(clip, source=MARK) for clip in clips]
    (tmp_path / "take").mkdir()
    black = np.zeros((720, 1280, 3), np.uint8)
    videos = [
        write_video(tmp_path / f"take/{at}.mp4", [black] * len(clip.times), clip.times)
        for at, clip in enumerate(clips)
    ]
    inferencer = SimpleNamespace(info=MODEL, views=lambda *_: clips)
    run_fusion(inferencer, videos, cameras, tmp_path / "out", Options(("json", "overlay")))

    assert "reprojection error" in capsys.readouterr().out
    saved = json.loads((tmp_path / "out/take.json").read_text())["cameras"]
    assert saved[1]["time_offset"] == pytest.approx(-0.3, abs=0.02)
    for at, clip in enumerate(clips):
        frames = list(read_frames(tmp_path / f"out/take/view_{at + 1}_cam_{at}.mp4"))
        assert len(frames) == len(clip.times)
        for row in (0, -1):
            x, y = clip.tracks[0].observations[0].keypoints[row, 5:].round().astype(int).T
            assert (frames[row].image[y, x].max(1) > 40).all()


def test_a_mistake_in_the_calibration_is_one_message(tmp_path):
    (tmp_path / "c.toml").write_text(toml_of(film([walk(1)], 2)[1]))
    small = [np.zeros((36, 64, 3), np.uint8)]
    videos = [str(write_video(tmp_path / f"{name}.mp4", small, [0])) for name in "ab"]
    with pytest.raises(SystemExit, match=r"error: \S+a.mp4: is 64x36.* camera cam_0 .* 1280x720"):
        main(["fuse", *videos, "--cameras", str(tmp_path / "c.toml"), "--out", str(tmp_path)])
