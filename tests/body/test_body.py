import gzip
import pickle

import numpy as np
import pytest
import scipy.sparse
import smplx
import torch
import trimesh
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from feater_mm.body import Bodies, Body, BodyKind
from feater_mm.body.files import OPEN_BODY
from feater_mm.errors import InputError
from feater_mm.geometry.skeleton import POINT
from tests.pickles import MakesFolder


def as_tensors(person):
    rotations = Rotation.from_rotvec(person.pose).as_matrix()
    return torch.tensor(rotations[None]).float(), torch.tensor(person.betas[None]).float()


def assert_same_body(actual, expected):
    assert actual.kind == BodyKind.SMPL
    assert_allclose(actual.faces, expected.faces)
    for name, value in expected.named_buffers():
        assert_allclose(getattr(actual, name), value, atol=1e-6, err_msg=name)


@pytest.fixture
def arrays(smpl):
    return dict(np.load(smpl / "SMPL_NEUTRAL.npz"))


def test_skinning_follows_smpls_formula(smpl, crowd):
    body, person = Body(smpl), crowd[0]
    posed = body(*as_tensors(person))
    assert_allclose(posed.vertices[0], person.vertices - person.joints[0], atol=1e-5)
    assert_allclose(posed.points[0, :29], person.joints - person.joints[0], atol=1e-5)
    assert_allclose(body.pose_points(*as_tensors(person))[0, :34], posed.points[0, :34], atol=1e-5)
    cos, sin = body.twists(*as_tensors(person))[0].T
    assert_allclose(np.arctan2(sin, cos), person.twists, atol=1e-4)
    assert not body.state_dict()


def test_the_sparse_body_has_the_whole_meshs_points(smpl, crowd):
    for body in (Body(smpl), Body()):
        for rotations, betas in map(as_tensors, crowd[:3]):
            expected = body(rotations, betas).points
            assert_allclose(body.exact_points(rotations, betas), expected, atol=1e-5)
    assert len(body.sparse_template) < len(body.template) / 10


def test_stock_smplx_loads_the_open_body_and_agrees(crowd):
    assert OPEN_BODY.stat().st_size <= 5e6
    rotations, betas = as_tensors(crowd[0])
    pose = torch.tensor(crowd[0].pose).float().view(1, 72)
    stock = smplx.SMPL(str(OPEN_BODY))(
        betas=betas, global_orient=pose[:, :3], body_pose=pose[:, 3:]
    )
    ours = Body()(rotations, betas)
    assert_allclose(ours.vertices, (stock.vertices - stock.joints[:, :1]).detach(), atol=1e-5)
    assert_allclose(Body().pose_points(rotations, betas), ours.points, atol=0.01)


def test_the_open_body_is_an_adult_in_smpls_t_pose():
    body = Body()
    at = dict(zip(POINT, body.point_template.numpy(), strict=True))
    assert 1.6 < np.ptp(body.template[:, 1].numpy()) < 1.8
    assert (
        0.04 < trimesh.Trimesh(body.template, body.faces).volume < 0.09
    )  # outward faces; 40 to 90 kg
    assert_allclose(at["left_wrist"] - at["left_shoulder"], (0.53, 0, 0), atol=0.03)
    assert_allclose(at["left_ankle"] - at["left_hip"], (0, -0.83, 0), atol=0.04)
    assert at["nose"][2] > at["left_eye"][2] > at["left_ear"][2]
    assert_allclose(body.skin_weights.sum(1), 1, atol=1e-5)
    assert np.linalg.matrix_rank(body.shapedirs.flatten(0, 1)) == 10


@pytest.mark.parametrize("name", ["python2_chumpy_10_betas", "python2_chumpy_300_betas_text"])
def test_python_2_pickles_with_chumpy(shared, smpl, tmp_path, name):
    packed = shared / "fixtures" / "smpl_files" / f"{name}.pkl.gz"
    (tmp_path / "model.pkl").write_bytes(gzip.decompress(packed.read_bytes()))
    assert_same_body(Body(tmp_path / "model.pkl"), Body(smpl))


@pytest.mark.parametrize(
    ("protocol", "sparse"),
    [
        (0, scipy.sparse.csc_matrix),
        (2, scipy.sparse.csr_matrix),
        (4, scipy.sparse.coo_matrix),
        (5, np.array),
        ("npz", scipy.sparse.csc_matrix),
    ],
)
def test_files_saved_again(smpl, arrays, tmp_path, protocol, sparse):
    arrays["J_regressor"] = sparse(arrays["J_regressor"])
    arrays["shapedirs"] = np.concatenate([arrays["shapedirs"]] * 3, 2)
    with (tmp_path / "model").open("wb") as file:
        np.savez(file, **arrays) if protocol == "npz" else pickle.dump(arrays, file, protocol)
    assert_same_body(Body(tmp_path / "model"), Body(smpl))


def test_a_folder_gives_each_gender_its_file(smpl, tmp_path):
    (tmp_path / "models").mkdir()
    for gender, name in (("FEMALE", "basicModel_f_lbs"), ("MALE", "basicmodel_m_lbs")):
        (tmp_path / "models" / f"{name}_10_207_0_v1.0.0.npz").symlink_to(
            smpl / f"SMPL_{gender}.npz"
        )
    assert "_f_" in Body(tmp_path, "female").path.name
    assert Bodies(smpl / "SMPL_NEUTRAL.npz")("male").path.name == "SMPL_MALE.npz"
    with pytest.raises(InputError, match=r"no neutral SMPL model.*basicModel_f"):
        Body(tmp_path)


def test_auxiliary_files_are_asked_for_by_name_and_read_in_either_order(smpl, tmp_path):
    (tmp_path / "model.npz").symlink_to(smpl / "SMPL_NEUTRAL.npz")
    body, regressor = Body(tmp_path / "model.npz"), np.load(smpl / "J_regressor_h36m.npy")
    with pytest.raises(InputError, match=r"J_regressor_h36m\.npy is missing"):
        body.h36m_regressor()
    np.save(tmp_path / "J_regressor_h36m.npy", regressor[[0, 4, 5, 6, 1, 2, 3, *range(7, 17)]])
    np.save(tmp_path / "h36m_mean_beta.npy", np.arange(10.0))
    assert_allclose(body.h36m_regressor(), regressor)
    assert body.mean_betas().tolist() == list(range(10))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda _: None, "no such body file"),
        (lambda _: b"", "empty"),
        (lambda arrays: pickle.dumps(arrays)[:100_000], "truncated"),
        (lambda _: b"PK\x03\x04 and no more", "truncated"),
        (lambda _: b"\n<!DOCTYPE html><title>Sign in</title>", "web page"),
        (lambda arrays: pickle.dumps({**arrays, "kintree_table": np.zeros((2, 55))}), "SMPL-X"),
        (
            lambda arrays: pickle.dumps({**arrays, "weights": arrays["weights"][:9]}),
            "skin_weights has shape",
        ),
        (lambda _: pickle.dumps({"poses": 1}), "no 'v_template'"),
    ],
)
def test_bad_files_say_what_was_expected_and_where_to_get_it(arrays, tmp_path, damage, cause):
    if (content := damage(arrays)) is not None:
        (tmp_path / "SMPL.pkl").write_bytes(content)
    with pytest.raises(
        InputError, match=rf"SMPL\.pkl.*{cause}.*Expected an SMPL model.*smpl\.is\.tue"
    ):
        Body(tmp_path / "SMPL.pkl")


def test_a_body_file_cannot_run_code(arrays, tmp_path):
    arrays["J"] = MakesFolder(tmp_path / "ran")
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(arrays))
    np.savez(tmp_path / "a.npz", **arrays)
    for name in ("a.pkl", "a.npz"):
        with pytest.raises(InputError, match="mkdir, which is refused"):
            Body(tmp_path / name)
    assert not (tmp_path / "ran").exists()
