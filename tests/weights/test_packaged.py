"""The packaged weights score what the model index says, to within two points."""

import json
import re

import pytest
import yaml

from tests.paths import ROOT
from tests.workspace import tool

METAFILE = yaml.safe_load((ROOT / "configs/feater/metafile.yml").read_text())
(ENTRY,) = (model for model in METAFILE["Models"] if model["Alias"] == "feater-open")
STATED = {name: value for result in ENTRY["Results"] for name, value in result["Metrics"].items()}


def test_on_coco_val2017(shared, tmp_path):
    photos = shared / "data/everyday/coco_val"
    output = tool("score_coco.py", photos.with_suffix(".json"), photos, cwd=tmp_path)
    assert float(re.search(r"AP ([\d.]+)", output)[1]) == pytest.approx(STATED["AP"], abs=2)


def test_on_lsp(shared, tmp_path):
    (tmp_path / "data").symlink_to(shared / "data")
    config = ROOT / "configs/feater/scores/feater-open_lsp.py"
    options = "--out", "scores.json", "--cfg-options", "model.test_cfg.flip_test=False"
    tool("test.py", config, "feater://feater-open", *options, cwd=tmp_path)
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert scores["limbs/PCK"] == pytest.approx(STATED["PCK@0.2"], abs=2)
    assert scores["limbs/mesh_PCK"] > scores["limbs/PCK"] - 5
