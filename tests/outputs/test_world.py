"""Every output shows the one fitted result: world coordinates, contacts, the camera and sound."""

import json
from dataclasses import replace

import av
import numpy as np
import pytest
import smplx
import torch
import trimesh
from numpy.testing import assert_allclose

from feater_mm import load_clip, save_clip
from feater_mm.body.files import OPEN_BODY
from feater_mm.motion.steps import refine
from feater_mm.render.overlay import person_colour
from tests.clips import frames_of, person, pose
from tests.results import assert_same_people, write
from tests.takes import camera_for, raw_clip, walk


@pytest.fixture(scope="module", params=[False, True], ids=["travelling", "in_place"])
def saved(request, tmp_path_factory):
    take = walk(1)
    camera = replace(camera_for(take, (0, 1.4, 5), pans=True), zoom=np.geomspace(1, 1.3, 30))
    clip = refine(raw_clip(take, camera), in_place=request.param)
    stem = tmp_path_factory.mktemp("world") / "walk"
    save_clip(clip, stem, ["json", "npz", "glb", "bvh"])
    return clip, stem


def test_the_json_npz_and_bvh_agree_in_the_world(saved):
    clip, stem = saved
    frames = json.loads(stem.with_suffix(".json").read_text())["frames"]
    arrays, joints = np.load(stem.with_suffix(".npz")), clip.in_world(clip.tracks[0]).joints
    assert_allclose([frame["people"][0]["joints_world"] for frame in frames], joints, atol=1e-5)
    assert [frame["people"][0]["contacts"] for frame in frames] == arrays["contacts"].tolist()
    assert arrays["contacts"].any(0).all() and not arrays["contacts"].all(0).any()
    assert_allclose([frame["intrinsics"] for frame in frames], arrays["intrinsics"], rtol=1e-6)
    keys = "betas", "body_pose", "global_orient_world", "transl_world"
    posed = smplx.SMPL(str(OPEN_BODY))(*(torch.tensor(arrays[key]) for key in keys))
    assert_allclose(posed.joints[:, :24].detach(), joints[:, :24], atol=1e-4)
    assert abs(float(posed.vertices[..., 1].detach().amin(1).median())) < 0.01
    rows = (stem / "track_0.bvh").read_text().splitlines()[-30:]
    assert_allclose(np.loadtxt(rows)[:, :3], joints[:, 0], atol=1e-3)


@pytest.mark.parametrize("suffix", [".json", ".npz"])
def test_a_fitted_clip_loads_whole(saved, suffix):
    clip, stem = saved
    assert_same_people(load_clip(stem.with_suffix(suffix)).people(), clip.people())


def test_the_glbs_camera_is_the_clips(saved):
    clip, stem = saved
    content = stem.with_suffix(".glb").read_bytes()
    gltf = json.loads(content[20 : 20 + int.from_bytes(content[12:16], "little")])
    at, node = next((at, node) for at, node in enumerate(gltf["nodes"]) if "camera" in node)
    turn = trimesh.transformations.quaternion_matrix(np.roll(node["rotation"], 1))[:3, :3]
    pose = clip.camera.world_from_cam[0]
    assert_allclose(np.column_stack([turn * (1, -1, -1), node["translation"]]), pose[:3], atol=1e-5)
    focal = 360 / np.tan(gltf["cameras"][0]["perspective"]["yfov"] / 2)
    assert focal == pytest.approx(1100 * 1.3**0.5, rel=0.02)
    assert {"node": at, "path": "rotation"} in [
        c["target"] for c in gltf["animations"][0]["channels"]
    ]


@pytest.mark.parametrize(("suffix", "codec"), [("mp4", "aac"), ("mkv", "pcm_s16le")])
def test_an_overlay_keeps_the_sound_of_its_range_and_labels_the_ids(suffix, codec, tmp_path):
    frames = frames_of(np.arange(20) / 10, [[person(pose(), (0, 0.1, 4), track_id=3)]] * 20)
    beep = 0.5 * np.sin(np.arange(16_000) * 0.4) * (np.abs(np.arange(16_000) / 8000 - 1.3) < 0.1)
    with av.open(source := tmp_path / f"in.{suffix}", "w") as container:
        video = container.add_stream("libx264", 10, width=384, height=384)
        audio = container.add_stream(codec, 8000, layout="mono")
        for frame in frames:
            container.mux(video.encode(av.VideoFrame.from_ndarray(frame.image, "rgb24")))
        for at in range(0, 16_000, 400):
            samples = av.AudioFrame.from_ndarray(
                np.float32(beep[None, at : at + 400]), "flt", "mono"
            )
            samples.sample_rate, samples.pts = 8000, at
            container.mux(audio.encode(samples))
        container.mux(video.encode() + audio.encode())
    (path,) = save_clip(
        write(frames[10:18], tmp_path / "a", []), tmp_path / "b", ["overlay"], source
    )
    with av.open(path) as container:
        loud = [f.time for f in container.decode(audio=0) if np.abs(f.to_ndarray()).max() > 0.15]
    assert (min(loud), max(loud)) == pytest.approx((0.2, 0.4), abs=0.13)
    with av.open(path) as container:
        above = next(container.decode(video=0)).to_ndarray(format="rgb24")[:100].reshape(-1, 3)
    assert (np.abs(above - 255 * person_colour(3)).max(1) < 25).sum() > 30
