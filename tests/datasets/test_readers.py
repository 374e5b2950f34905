import json
import pickle

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmpose.datasets.transforms import GetBBoxCenterScale
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from feater_mm.body import Body
from feater_mm.datasets.completion import derive_pixels
from feater_mm.datasets.readers import read_table
from feater_mm.errors import InputError, exit_on_input_error
from feater_mm.geometry.skeleton import POINT
from tests import formats, people
from tests.annotations import FORMATS, dataset_of, score, written
from tests.pickles import MakesFolder

LIMBS = {
    POINT[f"{side}_{part}"]: formats.H36M.index(side[0] + part)
    for side in ("left", "right")
    for part in ("shoulder", "elbow", "wrist", "knee", "ankle")
}


@pytest.mark.parametrize("write", FORMATS)
def test_people_come_back_equal_from_every_format(write, crowd, smpl, tmp_path):
    dataset = dataset_of(written(write, crowd, tmp_path), smpl)
    _, has_body, padding = FORMATS[write]
    count = len(crowd)
    assert dataset.label_counts() == {
        "2D": count,
        "3D": count,
        "body": count * has_body,
        "twist": count * has_body,
    }
    for index, person in enumerate(crowd):
        sample = dataset[index]
        low, high = sample["bbox"].reshape(2, 2)
        assert_allclose(low + high, person.box[:2] + person.box[2:], atol=1e-3)
        assert_allclose(
            1.25 * max(high - low), padding * max(person.box[2:] - person.box[:2]), atol=1e-3
        )

        points, pixels = sample["points_cam"][0], sample["keypoints"][0]
        if not has_body:
            ours, theirs = [0, *LIMBS], [0, *LIMBS.values()]
            assert_allclose(
                points[ours] - points[0], person.h36m[theirs] - person.h36m[0], atol=1e-5
            )
            assert_allclose(pixels[ours], people.pixels(person.h36m[theirs]), atol=1e-3)
            assert sample["points_cam_visible"].sum() == sample["keypoints_visible"].sum() == 14
            continue
        assert_allclose(points[:29] - points[0], person.joints - person.joints[0], atol=1e-5)
        assert_allclose(
            sample["rotations"][0], Rotation.from_rotvec(person.pose).as_matrix(), atol=1e-5
        )
        assert_allclose(sample["betas"][0], person.betas, atol=1e-6)
        assert_allclose(np.arctan2(*sample["twists"][0].T[::-1]), person.twists, atol=1e-4)
        assert sample["twists_visible"].all() and sample["keypoints_visible"].all()
        if write in (formats.spin, formats.human_data, formats.human_data_uncompressed):
            # These store another skeleton's 2D points and no camera; the rest is estimated.
            assert_allclose(
                pixels[list(LIMBS)], people.pixels(person.h36m[list(LIMBS.values())]), atol=1e-3
            )
            assert np.abs(pixels[:29] - people.pixels(person.joints)).mean() < 3
        else:
            assert_allclose(pixels[:29], people.pixels(person.joints), atol=1e-2)


@pytest.mark.parametrize("protocol", ["hybrik", "spin"])
@pytest.mark.parametrize("write", FORMATS)
def test_the_truth_of_every_format_scores_zero(write, protocol, crowd, smpl, tmp_path):
    dataset = dataset_of(written(write, crowd, tmp_path), smpl, test_mode=True)
    scores = score(dataset, [person.vertices for person in crowd], smpl, protocol)
    assert ("MPVE" in scores) == FORMATS[write][1]
    assert max(scores["MPJPE"], scores["PA-MPJPE"], scores.get("MPVE", 0)) < 0.005


def test_gendered_sequences_use_their_own_model(smpl, tmp_path):
    men = people.make_crowd(smpl, 3, "MALE")
    dataset = dataset_of(written(formats.raw_pw3d, men, tmp_path, gender="m"), smpl)
    assert_allclose(dataset[2]["points_cam"][0, :29], men[2].joints, atol=1e-5)
    meshes = [man.vertices for man in men]
    assert score(dataset, meshes, smpl, "spin")["MPVE"] < 0.005
    hybrik = score(dataset, meshes, smpl, "hybrik")
    assert hybrik["MPJPE"] < 0.005 and hybrik["MPVE"] > 20  # Its true mesh is the neutral model.


@pytest.mark.parametrize(("indices", "kept"), [(2, [0, 1]), (-2, [7, 8]), ([5, 1], [5, 1])])
def test_indices_select_as_in_mmengine(crowd, smpl, tmp_path, indices, kept):
    dataset = dataset_of(written(formats.spin, crowd, tmp_path), smpl, indices=indices)
    assert [sample["id"] for sample in dataset] == kept


@given(st.integers(0, 2**31))
def test_missing_pixels_are_recovered_without_intrinsics(seed):
    points = np.random.default_rng(seed).normal((1, -0.5, 5, 1), (0.3, 0.5, 0.2, 0), (20, 4))
    true = np.column_stack([people.pixels(points[:, :3]), np.ones(20)])
    stored = true * (np.arange(20) < 8)[:, None]
    assert_allclose(derive_pixels(stored, points - [*points[0, :3], 0], None), true, atol=1e-4)


def test_the_released_recipes_exclusions(crowd, smpl, tmp_path):
    path = written(formats.hybrik_h36m, crowd, tmp_path)
    document = json.loads(path.read_text())
    document["images"][0]["file_name"] = "s_09_act_05_subact_02_ca_01/x.jpg"
    document["annotations"][1]["angle_twist"]["angle"][4] = -999
    path.write_text(json.dumps(document), encoding="utf-8-sig")
    dataset = dataset_of(path, smpl, derive=False)
    assert len(dataset) == len(crowd) - 1
    assert np.flatnonzero(dataset[0]["twists_visible"] == 0).tolist() == [4]


def test_mmposes_two_h36m_files_give_the_same_joints(shared):
    a, b = (
        read_table(shared / "data/h36m" / name, Body)
        for name in ("test_h36m.npz", "test_h36m_body3d.npz")
    )
    assert_allclose(a.h36m_joints, b.h36m_joints, atol=1e-4)
    assert_allclose(a.points_cam, b.points_cam, atol=1e-4)
    assert_allclose(a.points_img, b.points_img, atol=0.1)
    assert (
        a.action.tolist()
        == b.action.tolist()
        == [b"Directions", b"SittingDown", b"Greeting", b"WalkDog"]
    )


@pytest.mark.parametrize(
    "name",
    [
        "h36m/test_h36m.npz",
        "h36m/test_h36m_body3d.npz",
        "mpi_inf_3dhp/test_3dhp_train.npz",
        "mpi_inf_3dhp/test_3dhp_test.npz",
    ],
)
def test_real_joints_line_up_with_their_2d_points(shared, name):
    table = read_table(shared / "data" / name, Body)
    for points, pixels, image in zip(table.points_cam, table.points_img, table.image, strict=True):
        assert points[:, 3].sum() == 14  # also where a wrist is outside the picture
        known = pixels[:, 2] > 0
        slopes = points[known, :2] / points[known, 2:3]
        for axis in (0, 1):
            line = np.polyfit(slopes[:, axis], pixels[known, axis], 1)
            assert 1100 < line[0] < 1550, image  # the focal lengths of these cameras
            assert np.abs(np.polyval(line, slopes[:, axis]) - pixels[known, axis]).max() < 3, image
        thigh, shin = (
            points[POINT[f"left_{a}"]] - points[POINT[f"left_{b}"]]
            for a, b in (("photo_hip", "knee"), ("knee", "ankle"))
        )
        assert 0.3 < np.linalg.norm(thigh) < 0.56 and 0.3 < np.linalg.norm(shin) < 0.56


def test_real_smpl_parameters_pose_the_open_body_like_the_real_joints(shared):
    table = read_table(shared / "data/h36m/test_h36m.npz", Body)
    rotations = torch.tensor(Rotation.from_rotvec(table.pose.reshape(-1, 3)).as_matrix()).float()
    posed = (
        Body().pose_points(rotations.view(4, 24, 3, 3), torch.zeros(4, 10))[:, list(LIMBS)].numpy()
    )
    offsets = posed - table.points_cam[:, list(LIMBS), :3]
    assert np.linalg.norm(offsets - offsets.mean(1, keepdims=True), axis=-1).mean() < 0.06


def edit_npz(path, **changes):
    fields = dict(np.load(path))
    np.savez(path, **{**fields, **{key: change(fields[key]) for key, change in changes.items()}})


@pytest.mark.parametrize("in_3d", [True, False])  # COCO's converter writes no 3D joints.
def test_mmhuman3ds_hybrik_boxes_give_the_crop_of_the_json(crowd, smpl, tmp_path, in_3d):
    path = written(formats.human_data_hybrik, crowd, tmp_path)
    fields = dict(np.load(path, allow_pickle=True))
    fields = {key: value for key, value in fields.items() if in_3d or "keypoints3d" not in key}
    np.savez(path, **{**fields, "bbox_xywh": [[900, 300, 1099, 799, 1]] * len(crowd)})
    pipeline = [GetBBoxCenterScale()]
    sample = dataset_of(path, smpl, pipeline=pipeline)[0]
    assert_allclose([*sample["bbox_center"][0], sample["bbox_scale"].max()], [999.5, 549.5, 623.75])


@pytest.mark.parametrize("write", [formats.spin, formats.human_data])
@pytest.mark.parametrize("filler", [np.nan, -999])
def test_a_row_without_smpl_may_hold_anything(write, filler, crowd, smpl, tmp_path):
    path = written(write, crowd, tmp_path)
    fields, has_smpl = dict(np.load(path, allow_pickle=True)), np.arange(len(crowd)) != 2
    body = fields["smpl"].item() if "smpl" in fields else fields
    for key in {"pose", "shape", "global_orient", "body_pose", "betas"} & set(body):
        body[key][2] = filler
    np.savez(path, **fields, has_smpl=has_smpl)
    dataset = dataset_of(path, smpl)
    assert ["rotations" in sample for sample in dataset] == has_smpl.tolist()
    assert_allclose(dataset[3]["betas"][0], crowd[3].betas, atol=1e-6)


@pytest.mark.parametrize("write", [formats.spin, formats.mmpose_h36m])
def test_an_unlabelled_joint_may_be_nan(write, crowd, smpl, tmp_path):
    path = written(write, crowd, tmp_path)
    fields = dict(np.load(path))
    fields["S"][2, 11] = np.nan, np.nan, np.nan, 0
    np.savez(path, **fields)
    labelled = read_table(path, Body).points_cam[..., 3].sum(1)
    assert labelled[2] == labelled[1] - 1


def test_a_wrong_unit_names_the_file_and_sample(crowd, smpl, tmp_path):
    path = written(formats.spin, crowd, tmp_path)
    edit_npz(path, S=lambda joints: joints * np.where(np.arange(9) == 3, 1000, 1)[:, None, None])
    with pytest.raises(InputError, match=r"annotations\.npz: sample 3 \(S9_Walking.*unit"):
        dataset_of(path, smpl)
    path = written(formats.hybrik_h36m, crowd, tmp_path)
    document = json.loads(path.read_text())
    document["annotations"][5]["smpl_joints"] = crowd[5].joints.tolist()  # metres, not millimetres
    path.write_text(json.dumps(document))
    with pytest.raises(InputError, match=r"annotations\.json: sample 5 .*unit"):
        dataset_of(path, smpl)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (dict(part=lambda part: part[:, :14]), r"sample 0 \(S9_Dir.*\(14, 3\)"),
        (dict(pose=np.degrees), "sample 0 .*degrees"),
        (dict(center=lambda centre: centre * np.nan), "sample 0 .*non-finite bbox"),
        (dict(S=lambda joints: joints[:4]), "9 images but 4 rows"),
    ],
)
def test_other_faults_of_an_npz_are_named(crowd, smpl, tmp_path, changes, message):
    path = written(formats.spin, crowd, tmp_path)
    edit_npz(path, **changes)
    with pytest.raises(InputError, match=rf"annotations\.npz.*{message}"):
        dataset_of(path, smpl)


def test_a_wrong_joint_count_in_json_names_the_sample(crowd, smpl, tmp_path):
    path = written(formats.hybrik_pw3d, crowd, tmp_path)
    document = json.loads(path.read_text())
    document["annotations"][2]["h36m_joints"].pop()
    path.write_text(json.dumps(document))
    with pytest.raises(
        InputError, match=r"annotations\.json.*sample 2 \(image_00002.jpg\) needs 17x3"
    ):
        dataset_of(path, smpl)


def test_a_wrong_format_or_a_missing_image_is_named(crowd, smpl, tmp_path):
    formats.coco(crowd, tmp_path / "coco.json")
    with pytest.raises(InputError, match=r"coco\.json.*CocoDataset"):
        dataset_of(tmp_path / "coco.json", smpl)
    np.savez(tmp_path / "mosh.npz", pose=np.zeros((4, 72)))
    with pytest.raises(InputError, match=r"mosh\.npz.*its keys are pose.*Expected"):
        dataset_of(tmp_path / "mosh.npz", smpl)
    path = written(formats.hybrik_pw3d, crowd, tmp_path)
    (tmp_path / "park_00/image_00007.jpg").unlink()
    with pytest.raises(InputError, match=r"annotations\.json: the image of sample 7 .*image_00007"):
        dataset_of(path, smpl)


def test_an_image_that_a_worker_misses_is_one_message(crowd, smpl, tmp_path):
    dataset = dataset_of(written(formats.hybrik_hp3d_test, crowd, tmp_path), smpl)
    (tmp_path / "TS1/imageSequence/img_000000.jpg").unlink()
    with (
        pytest.raises(SystemExit, match=r"^error: \S+json: the image of sample 0 .*$"),
        exit_on_input_error(),
    ):
        next(iter(torch.utils.data.DataLoader(dataset, num_workers=1)))


def test_an_annotation_file_cannot_run_code(smpl, tmp_path):
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(MakesFolder(tmp_path / "ran")))
    np.savez(
        tmp_path / "a.npz", image_path=["a.jpg"], smpl={"betas": MakesFolder(tmp_path / "ran")}
    )
    for name in ("a.pkl", "a.npz"):
        with pytest.raises(InputError, match="refused"):
            dataset_of(tmp_path / name, smpl)
    assert not (tmp_path / "ran").exists()
