import subprocess

import pytest
from mmengine import Config
from numpy.testing import assert_allclose

from feater_mm import Inferencer
from feater_mm.benchmark.complexity import build_without_smpl
from feater_mm.weights.migration import migrate_config
from tests.paths import ROOT
from tests.workspace import config_of

(STAGE_ONE,) = ROOT.glob("configs/feater/feater-open*2xb10*.py")
# From version 0.1: the ankles, the head and the wrists about the pelvis, and three keypoints.
JOINTS = [
    (-0.2058, 0.816, 0.1341),
    (-0.0316, 0.8547, 0.0081),
    (0.0386, -0.5441, 0.0053),
    (-0.1372, 0.0141, 0.2079),
    (0.2883, 0.1318, -0.005),
]
KEYPOINTS = [(42.33, 30.94), (24.11, 81.2), (33.26, 156.64)]


def test_the_weights_of_version_0_1_give_the_pose_that_they_gave(shared, tmp_path):
    with (weights := tmp_path / "old.pth").open("wb") as file:
        command = ["git", "show", "4d9b9cc:feater_mm/weights/data/feater-open.pth"]
        if subprocess.run(command, cwd=ROOT, stdout=file).returncode:
            pytest.skip("needs the repository's history")
    inferencer = Inferencer(weights=weights, backend="torch", precision="full", focal=600)
    (person,) = inferencer(shared / "data/lsp/images/lsp_00603.jpg", [[0, 0, 79, 165]])
    # OpenCV 4, with which the figures were made, rounds a warp's samples to 1/32 pixel.
    limbs = person.joints_cam[[7, 8, 15, 20, 21]] - person.joints_cam[0]
    assert_allclose(limbs, JOINTS, atol=4e-3)
    assert_allclose(person.joints_cam[0], (-0.0309, -0.0256, 6.6439), atol=0.1)
    assert_allclose(person.keypoints[[0, 9, 16]], KEYPOINTS, atol=0.4)


@pytest.mark.parametrize(
    ("name", "head"), [("feater-open", "head."), ("dcgnet-open", "head.initial.")]
)
def test_configs_built_on_feater_open_take_the_earlier_head_and_crop(name, head):
    earlier, config = Config.fromfile(STAGE_ONE), Config.fromfile(config_of(name))
    keys = {key.replace("head.", head, 1) for key in build_without_smpl(earlier).state_dict()}
    migrate_config(config, keys)
    assert keys <= build_without_smpl(config).state_dict().keys()
    _, frame, _, shade, _ = config.test_dataloader.dataset.pipeline
    assert frame.padding == 1.25 and shade == dict(type="ShadeOutsideBox")
