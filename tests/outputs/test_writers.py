"""Each kind of result, read back by something that shares no code with its writer."""

import json
import shutil

import av
import numpy as np
import pytest
import smplx
import torch
import trimesh
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from feater_mm.body.files import OPEN_BODY
from feater_mm.outputs.rig import BONE_NAMES
from feater_mm.render.overlay import person_colour
from feater_mm.structures.person import Frame
from tests.clips import CAMERA, frames_of, person, pose
from tests.paths import ROOT
from tests.results import two_walkers, write
from tests.workspace import finish, start


@pytest.fixture(scope="module")
def frames():
    return two_walkers()


@pytest.fixture(scope="module")
def results(frames, tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    assert len(write(frames, folder / "a.walk").tracks) == 2
    return folder


def test_saved_parameters_give_the_saved_vertices_through_smplx(results, frames):
    saved = np.load(results / "a.walk.npz")
    posed = smplx.SMPL(str(OPEN_BODY))(
        **{
            key: torch.tensor(saved[key])
            for key in ("global_orient", "body_pose", "betas", "transl")
        }
    )
    assert_allclose(posed.vertices.detach(), saved["vertices_cam"], atol=5e-5)
    assert saved["frame_index"].tolist() == [f.index for f in frames for _ in f.people]


def test_an_obj_is_upright_in_metres_and_not_mirrored(results, frames):
    scene = trimesh.load(results / "a.walk/frame_000000.obj", process=False, maintain_order=True)
    assert_allclose(scene.vertices, frames[0].people[0].vertices_cam * (1, -1, -1), atol=1e-5)
    assert 0.04 < scene.volume < 0.12  # It is negative for a mirrored mesh.
    both = trimesh.load(results / "a.walk/frame_000040.obj", force="mesh")
    assert both.volume > 1.5 * scene.volume and not (results / "a.walk/frame_000010.obj").exists()


def read_bvh(path):
    """Each bone's positions (T, 3) by name, the frame time, and the raw channels."""
    header, motion = path.read_text().split("MOTION")
    _, _, step, *rows = motion.splitlines()
    values, column, stack, places = np.loadtxt(rows, ndmin=2), 0, [], {}
    for key, *words in (line.split() for line in header.splitlines()[1:]):
        if key in ("ROOT", "JOINT", "End"):
            name = words[0]
        elif key == "OFFSET":
            turn, at = stack[-1] if stack else (Rotation.identity(), 0)
            stack.append((turn, at + turn.apply(np.float64(words))))
        elif key == "CHANNELS":
            own, column = values[:, column : column + int(words[0])], column + int(words[0])
            turn, at = stack.pop()
            at = at + (own[:, :3] if own.shape[1] == 6 else 0)
            order = "".join(word[0] for word in words[-3:])
            stack.append((turn * Rotation.from_euler(order, own[:, -3:], degrees=True), at))
            places[name] = at
        elif key == "}":
            stack.pop()
    return np.stack([places[name] for name in BONE_NAMES], 1), float(step.split()[-1]), values


def assert_rigidly_ours(joints, frames, indices):
    """One turn and shift, with no mirror or scale, lays all of them on the camera's joints."""
    ours, theirs = (
        np.vstack([frames[i].people[0].joints_cam[:24] for i in indices]),
        np.vstack(joints),
    )
    ours, theirs = ours - ours.mean(0), theirs - theirs.mean(0)
    assert np.abs(Rotation.align_vectors(theirs, ours)[0].apply(ours) - theirs).max() < 5e-4


def test_a_bvh_has_our_joints_on_a_level_floor_with_gaps_bridged(results, frames):
    joints, step, values = read_bvh(results / "a.walk/track_0.bvh")
    assert step == pytest.approx(0.05) and len(joints) == 41
    assert_rigidly_ours(joints[[0, 20, 40]], frames, [0, 20, 40])
    assert np.ptp(joints[:, 0, 1]) < 0.06 and 0.75 < joints[0, 0, 1] < 1.15
    assert np.abs(joints[:, 10:12, 1].min(1) - 0.02).max() < 0.1
    assert_allclose(joints[9, 0], (joints[7, 0] + joints[11, 0]) / 2, atol=1e-4)
    assert np.abs(np.diff(values[:, 3:], axis=0)).max() < 120
    late, _, _ = read_bvh(results / "a.walk/track_1.bvh")
    assert len(late) == 36 and np.ptp(late[4:25], axis=0).max() < 1e-4


def test_a_glbs_rest_pose_is_a_t_on_the_floor(results):
    mesh = trimesh.load(results / "a.walk.glb").geometry["person_1"]
    (left, bottom, _), (right, top, _) = mesh.bounds
    assert abs(bottom) < 1e-6 and 1.5 < top < 1.9 and right - left > 0.9 * top and mesh.volume > 0


@pytest.mark.skipif(not shutil.which("blender"), reason="needs Blender")
@pytest.mark.parametrize("name", ["a.walk.glb", "a.walk/track_0.bvh"])
def test_blender_puts_the_joints_where_we_do(name, results, frames, tmp_path):
    script = "-b", "--python-exit-code", 1, "-P", ROOT / "tests/in_blender.py"
    finish(
        start(
            "blender",
            *script,
            "--",
            results / name,
            "joints.json",
            0,
            20,
            40,
            cwd=tmp_path,
            PATH="/usr/bin:/bin",
        )
    )
    poses = json.loads((tmp_path / "joints.json").read_text())
    joints = np.array([[heads[bone] for bone in BONE_NAMES] for heads in poses])
    assert_rigidly_ours(joints, frames, [0, 20, 40])
    assert_allclose(joints, read_bvh(results / "a.walk/track_0.bvh")[0][[0, 20, 40]], atol=5e-4)


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_glbs_pass_khronoss_validator(results, frames, tmp_path):
    finish(start("npm", "install", "--prefix", ".", "gltf-validator", cwd=tmp_path))
    (
        write(frames[:1], tmp_path / "still", ["glb"]),
        write(frames_of([0], [[]]), tmp_path / "empty", ["glb"]),
    )
    code = """require('gltf-validator').validateBytes(new Uint8Array(require('fs').readFileSync(
        process.argv[1]))).then(report => console.log(JSON.stringify(report.issues)))"""
    for path in (results / "a.walk.glb", "still.glb", "empty.glb"):
        issues = json.loads(finish(start("node", "-e", code, path, cwd=tmp_path)))
        assert issues["numErrors"] == issues["numWarnings"] == 0, issues


def test_an_overlay_keeps_odd_sizes_uneven_times_and_each_tracks_colour(tmp_path):
    times, black = [0, 0.04, 0.3, 0.35], np.zeros((241, 321, 3), np.uint8)
    near, far = person(pose(), (0, 0, 3), track_id=3), person(pose(), (0, 0, 4), track_id=1)
    shown = [[near, far], [far, near], [far], []]
    frames = [
        Frame(i, t, people, black, CAMERA)
        for i, (t, people) in enumerate(zip(times, shown, strict=True))
    ]
    write(frames, tmp_path / "odd", ["overlay"])
    with av.open(tmp_path / "odd.mp4") as container:
        stream, pictures = container.streams.video[0], list(container.decode(video=0))
        assert (stream.name, stream.pix_fmt, stream.width, stream.frames) == (
            "h264",
            "yuv420p",
            322,
            4,
        )
    assert_allclose([picture.time for picture in pictures], times, atol=1e-4)
    chests = [picture.to_ndarray(format="rgb24")[150, 191] for picture in pictures]
    for chest, track_id in zip(chests, (3, 3, 1), strict=False):
        assert_allclose(chest / chest.max(), person_colour(track_id), atol=0.06)
    assert chests[3].max() < 8


def test_a_rerun_leaves_no_track_of_the_run_before(frames, tmp_path):
    write(frames[:7], tmp_path / "clip", ["bvh", "obj"])
    (tmp_path / "clip/track_0 edited.bvh").touch()
    write(frames[:1], tmp_path / "clip", ["bvh", "obj"])
    names = sorted(path.name for path in (tmp_path / "clip").iterdir())
    assert names == [".source", "frame_000000.obj", "track_0 edited.bvh", "track_0.bvh"]
