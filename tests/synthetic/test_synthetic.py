import numpy as np
import pytest
import roma
import torch
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from PIL import Image

from feater_mm.body import Body
from feater_mm.datasets.readers import read_table
from feater_mm.errors import InputError
from feater_mm.geometry.camera import project
from feater_mm.geometry.skeleton import POINT
from feater_mm.render.overlay import draw_meshes, person_colour
from feater_mm.render.raster import rasterise, vertex_normals
from feater_mm.synthetic.knees import extend_knees, knee_flexion
from feater_mm.synthetic.mocap import load_motions
from feater_mm.synthetic.photos import Photos
from feater_mm.synthetic.poses import PoseSampler
from feater_mm.synthetic.scene import SceneRenderer
from feater_mm.synthetic.shapes import ShapeSampler
from tests import mocap

BODY = Body()
INTRINSICS = np.array([[60.0, 0, 31], [0, 60, 24], [0, 0, 1]])


def load_poses(folder, rest, held_out=False):
    return torch.cat([motion.rotations for motion in load_motions(folder, rest, held_out)])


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


def knee_bends(poses):
    """In degrees (N, 2), from the posed joints alone."""
    joints = BODY.pose_points(poses, torch.zeros(len(poses), 10))
    thighs, shins = joints[:, 4:6] - joints[:, 1:3], joints[:, 7:9] - joints[:, 4:6]
    return torch.cosine_similarity(thighs, shins, 2).clamp(max=1).acos().rad2deg()


@given(st.floats(0, 1.5), st.floats(0, 1))
def test_extending_a_knee_keeps_the_direction_of_the_leg_and_of_the_foot(bend, share):
    pose = torch.eye(3).repeat(1, 24, 1, 1)
    pose[:, 1:3] = roma.random_rotmat(2)
    pose[:, 4:6] = roma.rotvec_to_rotmat(torch.tensor([bend, 0.0, 0.0]))
    flexion = knee_flexion(pose, BODY.point_template)
    assert_allclose(flexion.rad2deg(), knee_bends(pose), atol=0.1)
    extended = extend_knees(pose, share * flexion)
    assert_allclose(knee_bends(extended), (1 - share) * flexion.rad2deg(), atol=0.2)
    before, after = (BODY.pose_points(p, torch.zeros(1, 10))[0] for p in (pose, extended))
    for start, end in ((1, 7), (8, 11)):
        directions = (points[end] - points[start] for points in (before, after))
        assert torch.cosine_similarity(*directions, 0) > 0.9999


def test_a_real_walker_straightens_the_knee_at_each_step(shared):
    """Gait studies find under 10 degrees in stance, and about 60 in swing."""
    walk = load_motions(shared / "data/cmu_mocap", BODY.point_template, held_out=True)[0]
    bends = knee_bends(walk.rotations)
    assert (bends.quantile(0.1, 0) < 10).all() and (bends.amax(0) - 60).abs().max() < 12
    assert 0.9 < walk.root_path.diff(dim=0).norm(dim=1).mean() * 15 < 1.6  # metres a second


def test_widened_shapes_include_heavy_people_and_children_with_large_heads():
    betas = ShapeSampler(BODY)(200)
    vertices, points = BODY(torch.eye(3).expand(200, 24, 3, 3), betas)
    heights = (vertices[..., 1].amax(1) - vertices[..., 1].amin(1)).numpy()
    litres = [1000 * trimesh.Trimesh(v, BODY.faces, process=False).volume for v in vertices[:60]]
    body_mass_index = litres / heights[:60] ** 2
    assert body_mass_index.max() > 32 and 19 < np.median(body_mass_index) < 27
    heads = (points[:, POINT["head_top"], 1] - points[:, POINT["neck"], 1]).numpy() / heights
    assert heights.min() < 1.2 and heads[heights.argmin()] > 1.15 * np.median(heads)


def test_the_heels_are_behind_the_ankles_and_on_the_ground():
    at = dict(zip(POINT, BODY.point_template.numpy(), strict=True))
    assert_allclose(at["left_heel"] * (-1, 1, 1), at["right_heel"], atol=1e-5)
    assert 0.03 < (at["left_ankle"] - at["left_heel"])[2] < 0.08
    assert at["left_heel"][1] - float(BODY.template[:, 1].min()) < 0.03


class Magenta(Photos):
    def __init__(self):
        pass

    def patch(self, rng, size):
        return np.full((size, size, 3), (1, 0, 1), np.float32)


def test_labels_describe_the_picture(workspace):
    renderer = SceneRenderer(
        BODY,
        PoseSampler(load_motions(workspace / "data/cmu_mocap", BODY.point_template), BODY),
        Magenta(),
    )
    on_person = []
    for seed in range(12):
        image, labels = renderer(seed)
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


def test_the_face_is_visible_from_the_front_and_the_heels_from_behind():
    for turn, shown, hidden in (
        ((1, -1, -1), "nose", "left_heel"),
        ((-1, -1, 1), "left_heel", "nose"),
    ):

        def standing(count, turn=turn):
            poses = torch.eye(3).repeat(count, 24, 1, 1)
            poses[:, 0] = torch.diag(torch.tensor(turn))
            return poses, torch.zeros(count, 10)

        renderer = SceneRenderer(BODY, standing, Magenta())
        labels = [renderer(seed)[1] for seed in range(8)]
        whole = [x.visible for x in labels if np.ptp(x.bbox[1::2]) < 200 and x.bbox[3] < 235]
        rates = np.mean(whole, 0)
        assert rates[POINT[shown]] > 0.7 and rates[POINT[hidden]] < 0.3


def test_annotations_of_format_1_load_without_heels(workspace, tmp_path):
    fields = dict(np.load(workspace / "data/synthetic/train/annotations.npz"))
    del fields["visible"]
    fields |= {"format_version": 1, "points_cam": fields["points_cam"][:, :37]}
    np.savez(tmp_path / "old.npz", **fields)
    table = read_table(tmp_path / "old.npz", None)
    assert_allclose(table.points_cam[:, :37, :3], fields["points_cam"])
    assert table.points_cam[0, :, 3].tolist() == [1] * 37 + [0, 0]


def test_workers_write_what_the_renderer_makes(workspace):
    data = workspace / "data"
    renderer = SceneRenderer(
        BODY,
        PoseSampler(load_motions(data / "cmu_mocap", BODY.point_template), BODY),
        Photos(data / "backgrounds"),
    )
    stored = np.load(data / "synthetic/train/annotations.npz")
    image, labels = renderer(5)
    assert_allclose(stored["points_cam"][5], labels.points_cam, atol=1e-4)
    left, top, right, bottom = labels.bbox.astype(int)
    written = np.asarray(Image.open(data / "synthetic/train" / stored["image"][5]), float)
    assert np.abs(written - image)[top:bottom, left:right].mean() < 6


def test_widened_people_also_lean_and_lie(workspace):
    motions = load_motions(workspace / "data/cmu_mocap", BODY.point_template)

    def tilts(widen):
        trunks = BODY.pose_points(*PoseSampler(motions, BODY, widen)(2000))[:, POINT["neck"]]
        return (-trunks[:, 1] / trunks.norm(dim=1)).acos().rad2deg()

    plain, widened = tilts(False), tilts(True)
    assert (plain > 60).float().mean() < 0.01 and 0.07 < (widened > 60).float().mean() < 0.2
    assert widened.median() < 30
