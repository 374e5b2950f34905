"""What ``feater infer`` leaves on the disk, when runs meet each other, users' files, or trouble."""

import json
import os
import re
import resource
import signal
from dataclasses import replace
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from feater_mm.cli.infer import Options, run_jobs
from feater_mm.cli.jobs import Job, plan
from feater_mm.errors import InputError
from feater_mm.media.video import read_frames
from feater_mm.outputs import KINDS
from feater_mm.outputs.naming import mark_of
from feater_mm.utils.atomic import WriteError
from tests.clips import CAMERA, MODEL, SIZE, write_video, write_yuv
from tests.results import walker

BLACK = np.zeros((SIZE, SIZE, 3), np.uint8)


def infer(jobs, *kinds, before=lambda frame: None, end=None):
    """With a stand-in for the networks, which finds one walker and first calls ``before``."""

    def estimate(frame, *_, **__):
        before(frame)
        return replace(frame, people=[walker(frame.time)], camera=CAMERA)

    def video(source, start, end, *_, **__):
        return (estimate(frame) for frame in read_frames(source, start, end))

    inferencer = SimpleNamespace(info=MODEL, detector=None, estimate=estimate, video=video)
    return run_jobs(inferencer, jobs, Options(kinds or KINDS, end=end))


def clip_at(path, count=3):
    path.parent.mkdir(exist_ok=True)
    return write_video(path, [BLACK] * count, np.arange(count) / 10)


def frames_in(path):
    if path.suffix == ".json":
        return len(json.loads(path.read_text())["frames"])
    with av.open(path) as container:
        return len(list(container.decode(video=0)))


@pytest.mark.parametrize("ran_before", [False, True])
def test_a_users_numbered_files_survive(ran_before, tmp_path):
    video, out = clip_at(tmp_path / "take.mp4"), tmp_path / "out"
    if ran_before:
        infer(plan([video], out), "obj", "bvh")
    theirs = [out / "take/frame_000123.obj", out / "take/track_7.bvh"]
    for path in theirs:
        path.parent.mkdir(parents=True, exist_ok=True), path.write_text("theirs")
    assert infer(plan([video], out), "obj", "bvh")
    assert [path.read_text() for path in theirs] == ["theirs"] * 2
    assert (out / "take-2/track_0.bvh").exists()


def test_a_rerun_replaces_the_first_versions_folder(tmp_path):
    video, folder = clip_at(tmp_path / "take.mp4"), tmp_path / "out/take"
    folder.mkdir(parents=True)
    (folder / ".source").write_text(mark_of(video)), (folder / "track_7.bvh").touch()
    infer(plan([video], folder.parent), "bvh")
    assert sorted(path.name for path in folder.iterdir()) == [".source", "track_0.bvh"]


@pytest.mark.parametrize("meeting", [0, 2, None])
def test_two_runs_at_once_keep_both_results(meeting, tmp_path):
    first = plan([clip_at(tmp_path / "a/clip.mp4", 3)], tmp_path / "out")
    second = plan([clip_at(tmp_path / "b/clip.mp4", 5)], tmp_path / "out")
    kinds = "json", "overlay"
    assert infer(
        first, *kinds, before=lambda frame: frame.index == meeting and infer(second, *kinds)
    )
    assert meeting is not None or infer(second, *kinds)
    counts = {path.name: frames_in(path) for path in (tmp_path / "out").iterdir()}
    assert counts == {"clip.json": 3, "clip.mp4": 3, "clip-2.json": 5, "clip-2.mp4": 5}


@pytest.mark.parametrize("as_pattern", [False, True])
def test_overlays_beside_their_inputs_are_not_read_as_inputs(as_pattern, tmp_path):
    Image.fromarray(BLACK).save(tmp_path / "photo.jpg"), clip_at(tmp_path / "clip.mp4")
    for _ in range(3):
        inputs = [*tmp_path.glob("*.jpg"), *tmp_path.glob("*.mp4")] if as_pattern else [tmp_path]
        assert infer(plan(inputs, tmp_path), "overlay", "json")
        assert len(list(tmp_path.iterdir())) == 6


def assert_cut_at(stem, count):
    assert json.loads(stem.with_suffix(".json").read_text())["complete"] is False
    assert [frames_in(stem.with_suffix(suffix)) for suffix in (".json", ".mp4")] == [count] * 2
    assert len(np.load(stem.with_suffix(".npz"))["vertices_cam"]) == count
    assert f"Frames: {count}\n" in (stem / "track_0.bvh").read_text()
    assert stem.with_suffix(".glb").exists() and not list(stem.parent.glob(".*"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_keeps_every_kind_of_the_frames_so_far(number, tmp_path):
    jobs = plan(
        [clip_at(tmp_path / "cut.mp4", 9), clip_at(tmp_path / "next.mp4")], tmp_path / "out"
    )
    outer = signal.signal(number, lambda *_: pytest.fail("The signal was not handled"))
    try:
        with pytest.raises(SystemExit) as stop:
            infer(jobs, before=lambda frame: frame.index == 3 and os.kill(os.getpid(), number))
    finally:
        signal.signal(number, outer)
    assert stop.value.code == 128 + number and not list(tmp_path.glob("out/next*"))
    assert_cut_at(tmp_path / "out/cut", 4)


def damaged():
    raise InputError("breaks off")


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        (lambda: np.empty(2**60, np.uint8), "ran out of memory"),
        (lambda: torch.empty(2**60, dtype=torch.uint8), "ran out of memory"),
        (lambda: cv2.resize(BLACK, (2**30, 2**29)), "ran out of memory"),
        (damaged, "breaks off"),
    ],
)
def test_trouble_with_one_input_keeps_its_frames_and_the_batch(trouble, cause, tmp_path, capsys):
    jobs = plan(
        [clip_at(tmp_path / "cut.mp4", 9), clip_at(tmp_path / "next.mp4")], tmp_path / "out"
    )
    assert not infer(jobs, before=lambda frame: frame.index == 4 and trouble())
    assert f"cut.mp4: {cause}" in capsys.readouterr().err
    assert_cut_at(tmp_path / "out/cut", 4)
    assert frames_in(tmp_path / "out/next.json") == 3


def test_the_json_is_whole_after_every_frame_and_on_a_full_disk(tmp_path):
    jobs, counts = plan([clip_at(tmp_path / "full.mp4", 30)], tmp_path / "out"), []
    result, before = tmp_path / "out/full.json", resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, before[1]))
    try:
        with pytest.raises(WriteError, match=r"full\.(json|npz): cannot be written"):
            infer(
                jobs, "json", "npz", before=lambda f: f.index and counts.append(frames_in(result))
            )
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert counts == list(range(1, frames_in(result) + 1)) and 5 < len(counts) < 29
    assert list(result.parent.iterdir()) == [result]


def test_frames_with_paired_timestamps_give_a_bvh_of_as_many(tmp_path):
    stamps = [25 * (index // 2) for index in range(20)]  # a pair each second
    planes = np.zeros((20, 3, SIZE, SIZE), np.uint8)
    video = write_yuv(tmp_path / "pairs.mkv", planes, "yuv444p", stamps=stamps)
    assert infer(plan([video], tmp_path / "out"), "bvh")
    count = re.search(r"Frames: (\d+)", (tmp_path / "out/pairs/track_0.bvh").read_text())[1]
    assert int(count) == pytest.approx(20, abs=1)


def test_a_webcam_is_drawn_in_its_one_pass(monkeypatch, tmp_path):
    opened = []
    camera = SimpleNamespace(read=lambda: (True, BLACK), set=lambda *_: None, release=opened.pop)
    monkeypatch.setattr(cv2, "VideoCapture", lambda number: opened.append(number) or camera)
    assert infer([Job(0, tmp_path / "webcam", mark_of(0))], "overlay", "json", "bvh", end=0.3)
    assert frames_in(tmp_path / "webcam.mp4") == frames_in(tmp_path / "webcam.json") > 0
    assert (tmp_path / "webcam/track_0.bvh").exists() and not opened
