import numpy as np
import pytest
import torch
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from PIL import Image

from feater_mm.body import Body
from feater_mm.errors import InputError
from feater_mm.geometry.camera import project
from feater_mm.geometry.skeleton import POINT
from feater_mm.render.overlay import draw_meshes, person_colour
from feater_mm.render.raster import rasterise, vertex_normals
from feater_mm.synthetic.mocap import load_poses
from feater_mm.synthetic.photos import Photos
from feater_mm.synthetic.poses import PoseSampler
from feater_mm.synthetic.scene import Studio
from tests import mocap

BODY = Body()
INTRINSICS = np.array([[60.0, 0, 31], [0, 60, 24], [0, 0, 1]])


@given(st.integers(0, 2**31))
def test_each_pixel_sees_what_a_ray_hits_first(seed):
    vertices = np.random.default_rng(seed).normal((0, 0, 4), (1, 1, 0.7), (12, 3))
    faces = np.arange(12).reshape(4, 3)
    rays = (
        np.stack([*np.meshgrid(np.arange(64), np.arange(48)), np.ones((48, 64))], -1)
        @ np.linalg.inv(INTRINSICS).T
    )
    nearest = np.full(64 * 48, np.inf)
    for triangle in vertices[faces]:
        mix = rays.reshape(-1, 3) @ np.linalg.inv(triangle)
        nearest = np.where((mix >= 0).all(1), np.minimum(nearest, 1 / mix.sum(1)), nearest)
    fragments = rasterise(vertices, faces, INTRINSICS, 64, 48)
    assert fragments.pixels.tolist() == np.flatnonzero(np.isfinite(nearest)).tolist()
    assert_allclose(fragments.interpolate(vertices)[:, 2], nearest[fragments.pixels], atol=1e-4)


@pytest.mark.parametrize("corner", [(0, 0, -1), (np.nan, 0, 2), (np.inf, 0, 2), (0, 0, 0)])
def test_a_triangle_that_cannot_be_drawn_is_left_out(corner):
    vertices = np.array([corner, (1, 0, 2), (0, 1, 2)])
    with np.errstate(invalid="ignore"):
        assert not len(rasterise(vertices, np.array([[0, 1, 2]]), INTRINSICS, 64, 48).pixels)


def test_the_nearer_person_hides_the_farther_in_either_order():
    ball = trimesh.creation.icosphere()
    assert_allclose(vertex_normals(ball.vertices, ball.faces), ball.vertices, atol=0.02)
    for near, depths in enumerate([(5, 8), (8, 5)]):
        meshes = [ball.vertices + (0, 0, depth) for depth in depths]
        image = draw_meshes(np.zeros((48, 64, 3), np.uint8), meshes, ball.faces, INTRINSICS)
        assert_allclose(image[24, 31] / image[24, 31].max(), person_colour(near), atol=0.02)
        rows, columns = image.any(-1).nonzero()
        assert (columns.mean(), rows.mean()) == pytest.approx((31, 24), abs=0.1)


def test_motion_capture_bends_the_limbs_as_its_angles_say(tmp_path):
    mocap.write_subject(
        tmp_path,
        "01",
        [{"lfemur": (0, 0, -20), "ltibia": (90,), "rhumerus": (0, 30, 0), "rradius": (90,)}],
    )
    poses = load_poses(tmp_path, BODY.point_template)
    at = dict(zip(POINT, BODY.pose_points(poses, torch.zeros(1, 10))[0].numpy(), strict=True))
    for start, end, direction in [
        ("left_hip", "left_knee", (0, -1, 0)),
        ("left_knee", "left_ankle", (0, 0, -1)),
        ("right_hip", "right_knee", (-0.342, -0.94, 0)),
        ("right_shoulder", "right_elbow", (-1, 0, 0)),
    ]:
        bone = at[end] - at[start]
        assert_allclose(bone / np.linalg.norm(bone), direction, atol=0.04, err_msg=end)
    forearm = at["right_wrist"] - at["right_elbow"]
    assert abs(forearm[0]) < 0.01 and forearm[2] > 0.1


def test_held_out_subjects_are_kept_apart(tmp_path):
    mocap.write_subject(tmp_path, "01", mocap.WALK)
    with pytest.raises(InputError, match="of subjects 02, 03, 17"):
        load_poses(tmp_path, BODY.point_template, held_out=True)
    mocap.write_subject(tmp_path, "02", mocap.WALK[:2])
    assert [len(load_poses(tmp_path, BODY.point_template, held)) for held in (False, True)] == [
        13,
        2,
    ]


def test_real_captures_bend_knees_and_elbows_the_human_way(shared):
    poses = load_poses(shared / "data/cmu_mocap", BODY.point_template, held_out=True)
    assert (poses[:, POINT["left_knee"], 2, 1] > -0.2).all()  # The shin swings back.
    assert (poses[:, POINT["left_elbow"], 2, 0] > -0.2).all()  # The forearm swings forward.


class Magenta(Photos):
    def __init__(self):
        pass

    def patch(self, rng, size):
        return np.full((size, size, 3), (1, 0, 1), np.float32)


def test_labels_describe_the_picture(workspace):
    studio = Studio(
        BODY, PoseSampler(load_poses(workspace / "data/cmu_mocap", BODY.point_template)), Magenta()
    )
    on_person = []
    for seed in range(12):
        image, labels = studio(seed)
        posed = BODY(torch.tensor(labels.rotations)[None], torch.tensor(labels.betas)[None])
        assert_allclose(posed.points[0] + labels.points_cam[0], labels.points_cam, atol=1e-5)
        pixels = (
            project(torch.tensor(labels.points_cam[:22]), torch.tensor(labels.intrinsics))
            .round()
            .int()
            .numpy()
        )
        x, y = pixels[((pixels >= labels.bbox[:2]) & (pixels <= labels.bbox[2:])).all(1)].T
        on_person += list(np.abs(image[y, x] - np.array([255, 0, 255])).max(1) > 30)
    assert np.mean(on_person) > 0.9  # The rest are behind an occluder.


def test_workers_write_what_the_studio_makes(workspace):
    data = workspace / "data"
    studio = Studio(
        BODY,
        PoseSampler(load_poses(data / "cmu_mocap", BODY.point_template)),
        Photos(data / "backgrounds"),
    )
    stored = np.load(data / "synthetic/train/annotations.npz")
    image, labels = studio(5)
    assert_allclose(stored["points_cam"][5], labels.points_cam, atol=1e-4)
    left, top, right, bottom = labels.bbox.astype(int)
    written = np.asarray(Image.open(data / "synthetic/train" / stored["image"][5]), float)
    assert np.abs(written - image)[top:bottom, left:right].mean() < 6
