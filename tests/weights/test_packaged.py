"""The packaged weights score what the model index says, to within two points."""

import json
import re

import pytest

from feater_mm import zoo
from tests.paths import ROOT
from tests.workspace import tool

SHIPPED = [model.name for model in zoo.list_models() if model.weights]


def keypoint_ap(shared, folder, *options):
    photos = shared / "data/everyday/coco_val"
    output = tool("score_coco.py", photos.with_suffix(".json"), photos, *options, cwd=folder)
    return float(re.search(r"AP ([\d.]+)", output)[1])


@pytest.mark.parametrize("name", SHIPPED)
def test_on_coco_val2017(name, shared, tmp_path):
    assert keypoint_ap(shared, tmp_path, "--model", name) == pytest.approx(
        zoo.find_model(name).scores["AP"], abs=2
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", SHIPPED)
def test_the_default_precision_costs_at_most_half_a_point(name, shared, tmp_path):
    default, full = (
        keypoint_ap(shared, tmp_path, "--model", name, "--precision", precision)
        for precision in ("auto", "full")
    )
    assert default >= full - 0.5


def test_on_lsp(shared, tmp_path):
    (tmp_path / "data").symlink_to(shared / "data")
    config = ROOT / "configs/feater/scores/feater-open_lsp.py"
    options = "--out", "scores.json", "--cfg-options", "model.test_cfg.flip_test=False"
    tool("test.py", config, "feater://feater-open", *options, cwd=tmp_path)
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert scores["limbs/PCK"] == pytest.approx(
        zoo.find_model("feater-open").scores["PCK@0.2"], abs=2
    )
    assert scores["limbs/mesh_PCK"] > scores["limbs/PCK"] - 5
