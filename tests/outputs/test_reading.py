import json
from dataclasses import replace

import av
import numpy as np
import pytest
from numpy.testing import assert_allclose

from feater_mm import load_clip, save_clip
from feater_mm.cli import main
from feater_mm.errors import InputError
from tests.clips import MODEL, frames_of, write_video
from tests.paths import FIXTURES
from tests.results import assert_same_people, two_walkers, walker, write

SUFFIXES = pytest.mark.parametrize("suffix", ["json", "npz"])


@SUFFIXES
def test_a_saved_clip_loads_whole(suffix, tmp_path):
    frames = two_walkers()[4:13]
    saved = write(frames, tmp_path / "walk", [suffix], complete=False)
    clip = load_clip(tmp_path / f"walk.{suffix}")
    assert_same_people(clip.people(), [frame.people for frame in frames])
    assert np.array_equal(clip.times, saved.times) and np.array_equal(clip.indices, saved.indices)
    assert_allclose(clip.camera.world_from_cam, saved.camera.world_from_cam, atol=1e-6)
    assert (clip.camera.focal_source, clip.source, clip.complete) == ("given", saved.source, False)
    assert (clip.model.name, clip.model.links) == (MODEL.name, MODEL.links)


@SUFFIXES
def test_the_first_versions_files_load_and_convert(suffix, tmp_path):
    clip = load_clip(FIXTURES / f"version_0.1/walk.{suffix}")
    assert clip.indices.tolist() == [3, 4, 5] and clip.times == pytest.approx([0.3, 0.4, 0.5])
    assert (clip.camera.size, clip.camera.focal, clip.is_video) == ((384, 384), 500, True)
    (first,), nobody, (last,) = clip.people()
    stored = np.load(FIXTURES / "version_0.1/walk.npz")
    for name in ("vertices_cam", "joints_cam", "keypoints", "box", "betas"):
        assert_allclose([getattr(p, name) for p in (first, last)], stored[name], atol=1e-4)
    assert not nobody and 0.7 < clip.in_world(clip.tracks[0]).joints[0, 0, 1] < 1.2
    written = save_clip(clip, tmp_path / "walk", ["bvh", "json", "npz"])
    assert [path.name for path in written] == ["walk.json", "walk", "walk.npz"]
    assert_same_people(load_clip(written[0]).people(), clip.people())


def test_an_npz_keeps_a_free_mesh(tmp_path):
    true = replace(walker(0), vertices_cam=walker(0).vertices_cam * np.float32([1.1, 1, 1]))
    write(frames_of([0], [[true]]), tmp_path / "free", ["npz"], replace(MODEL, parametric=False))
    assert_same_people(load_clip(tmp_path / "free.npz").people(), [[true]])


@SUFFIXES
def test_a_result_of_nobody_loads(suffix, tmp_path):
    write(frames_of([0, 0.1], [[], []]), tmp_path / "empty", [suffix])
    assert list(load_clip(tmp_path / f"empty.{suffix}").people()) == [[], []]


def test_feater_save_draws_an_overlay_without_estimating(tmp_path):
    frames = two_walkers()[:4]
    write(frames[1:], tmp_path / "walk", ["json"])
    times = [frame.time for frame in frames]
    video = write_video(tmp_path / "in.mkv", [frame.image for frame in frames], times)
    command = ["save", str(tmp_path / "walk.json"), "--out", str(tmp_path), "--save", "overlay"]
    main([*command, "--source", str(video)])
    with av.open(tmp_path / "walk.mp4") as container:
        images = [picture.to_ndarray(format="rgb24") for picture in container.decode(video=0)]
    assert len(images) == 3 and all(0.01 < (image > 40).mean() < 0.2 for image in images)
    other = write_video(tmp_path / "other.mkv", np.zeros((4, 16, 16, 3), np.uint8), times)
    for more, cause in (([], "--source"), (["--source", str(other)], "no frame 1 of 384x384")):
        with pytest.raises(SystemExit, match=cause):
            main([*command, *more])


def test_other_files_are_named(tmp_path):
    stored = FIXTURES / "version_0.1/walk.npz"
    (tmp_path / "cut.npz").write_bytes(stored.read_bytes()[:9999])
    (tmp_path / "later.json").write_text(json.dumps({"format_version": 99}))
    np.savez(tmp_path / "objects.npz", frame_index=np.array([{}]))
    for name in ("cut.npz", "later.json", "objects.npz", "none.json"):
        with pytest.raises(InputError, match=name):
            load_clip(tmp_path / name)
