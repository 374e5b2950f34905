import numpy as np
import pytest
import torch
from scipy.linalg import orthogonal_procrustes
from scipy.spatial.transform import Rotation

from feater_mm.body import Body
from feater_mm.errors import InputError
from feater_mm.evaluation import LimbPCK, MeshMetric
from feater_mm.evaluation.mesh_metric import shape_error_mm
from tests import formats
from tests.annotations import dataset_of, score, written

J14 = [index for index, name in enumerate(formats.H36M) if name not in ("pelvis", "torso", "nose")]


@pytest.fixture
def h36m(crowd, smpl, tmp_path):
    return dataset_of(written(formats.hybrik_h36m, crowd, tmp_path), smpl, benchmark="h36m")


def test_each_score_ignores_what_it_should_and_no_more(h36m, crowd, smpl):
    meshes = np.array([person.vertices for person in crowd])
    shifted = score(h36m, meshes + [1, 2, 3], smpl)
    assert shifted["MPJPE"] < 0.005 and shifted["MPVE"] < 0.005 and shifted["PCK"] == 100
    turned = score(h36m, 1.3 * meshes @ Rotation.from_rotvec([0.3, 1, 0]).as_matrix(), smpl)
    assert turned["PA-MPJPE"] < 0.005 and turned["MPJPE"] > 100
    assert score(h36m, meshes * [-1, 1, 1], smpl)["PA-MPJPE"] > 30


@pytest.mark.parametrize(("protocol", "fitted"), [("hybrik", range(17)), ("spin", J14)])
def test_the_protocols_fit_their_own_joints(h36m, crowd, smpl, capsys, protocol, fitted):
    regressor, fitted = np.load(smpl / "J_regressor_h36m.npy"), list(fitted)
    meshes = [person.vertices + 0.05 * np.sin(9 * person.vertices[:, ::-1]) for person in crowd]
    errors = []
    for mesh, person in zip(meshes, crowd, strict=True):
        ours, true = (joints - joints[fitted].mean(0) for joints in (regressor @ mesh, person.h36m))
        rotation, trace = orthogonal_procrustes(ours[fitted], true[fitted])
        aligned = ours @ rotation * trace / np.square(ours[fitted]).sum()
        errors.append(1000 * np.linalg.norm(aligned - true, axis=1)[J14].mean())
    assert score(h36m, meshes, smpl, protocol)["PA-MPJPE"] == pytest.approx(
        np.mean(errors), abs=1e-3
    )


def test_the_shape_error_ignores_size_and_nothing_else():
    body, zero, (taller, wider) = Body(), np.zeros(10), np.eye(10)[:2]
    centred = body.template - body.template.mean(0)
    body.shapedirs[..., 0], body.shapedirs[..., 1] = (
        0.2 * centred,
        centred * torch.tensor([0.1, 0, 0]),
    )
    assert shape_error_mm(body, taller, zero) < 0.01
    stretched = centred * torch.tensor([1.1, 1, 1])
    misses = stretched * centred.norm() / stretched.norm() - centred
    expected = 1000 * float(misses.norm(dim=1).mean())
    assert expected > 10 and shape_error_mm(body, wider, zero) == pytest.approx(expected, abs=0.01)


def test_actions_get_rows_and_samples_are_saved(h36m, crowd, smpl, tmp_path):
    meshes = [person.vertices * (1.1 if index % 2 else 1) for index, person in enumerate(crowd)]
    scores = score(h36m, meshes, smpl, out_file=str(tmp_path / "samples.npz"))
    walking = [100 * np.linalg.norm(p.h36m - p.h36m[0], axis=1)[J14].mean() for p in crowd[1::2]]
    assert scores["Directions/MPJPE"] < 0.005
    assert scores["Walking/MPJPE"] == pytest.approx(np.mean(walking), abs=0.01)
    assert scores["MPJPE"] == pytest.approx(sum(walking) / 9, abs=0.01)  # by sample, not by action
    saved = np.load(tmp_path / "samples.npz")
    assert saved["errors_mm"][1::2][:, J14].mean(1) == pytest.approx(walking, abs=0.01)
    assert saved["image"][1].endswith("000002.jpg") and saved["joints"].shape == (9, 17, 3)


def test_3dhps_pck_counts_the_right_arm_and_not_the_pelvis(crowd, smpl, tmp_path):
    dataset = dataset_of(written(formats.hybrik_hp3d_test, crowd, tmp_path), smpl, benchmark="3dhp")
    dataset.table.h36m_joints[:, 1:, 0] += 0.002
    dataset.table.h36m_joints[:, formats.H36M.index("rwrist"), 0] += 0.2
    scores = score(dataset, [person.vertices for person in crowd], smpl)
    assert scores["PCK"] == pytest.approx(100 * 13 / 14)
    assert scores["AUC"] == pytest.approx(100 * 13 / 14 * 30 / 31)
    assert scores["MPJPE"] == scores["Sit/MPJPE"] == pytest.approx((16 * 2 + 200) / 17, abs=0.01)


def test_a_sample_without_truth_is_named(crowd, smpl, tmp_path):
    dataset = dataset_of(written(formats.mmpose_h36m, crowd, tmp_path), smpl)
    dataset.table.h36m_joints[4, 3] = 0
    with pytest.raises(InputError, match="sample 4 has no 3D truth"):
        score(dataset, [person.vertices for person in crowd], smpl)
    with pytest.raises(InputError, match="Unknown protocol"):
        MeshMetric("protocol 2")


def test_pck_counts_labelled_limbs_within_a_fifth_of_the_torso():
    names = [
        "nose",
        *(
            f"{s}_{p}"
            for p in ("ankle", "knee", "hip", "wrist", "elbow", "shoulder")
            for s in ("right", "left")
        ),
    ]
    true, visible = np.zeros((1, 13, 2)), np.ones((1, 13))
    true[0, names.index("left_shoulder")] = (0, 100)
    visible[0, names.index("left_knee")] = 0
    predicted = np.zeros((1, 17, 2))
    predicted[0, [5, 6, 13]] = (19, 100), (21, 0), (99, 99)  # a hit, a miss, and one not labelled
    metric = LimbPCK()
    metric.dataset_meta = {"keypoint_name2id": {name: index for index, name in enumerate(names)}}
    sample = {
        "gt_instances": {
            "keypoints": true,
            "keypoints_visible": visible,
            "bboxes": np.array([[0, 0, 50, 100]]),
        },
        "pred_instances": {"keypoints": predicted},
    }
    metric.process(None, [sample])
    assert metric.evaluate(1) == {"limbs/PCK": pytest.approx(100 * 10 / 11)}
