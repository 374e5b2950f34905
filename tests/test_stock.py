import json
import sys

import numpy as np
import pytest

from feater_mm.inference.detector import CONFIGS
from tests.photo import ASTRONAUT, CELL, LANDMARKS
from tests.workspace import config_of, finish, start


@pytest.mark.parametrize(
    "name", ["feater-open", pytest.param("feater-open-tiny", marks=pytest.mark.slow)]
)
def test_mmposes_own_demo_runs_a_packaged_model(name, inferencer, tmp_path):
    models = (
        CONFIGS["detr"],
        "detr://facebook/detr-resnet-50",
        config_of(name),
        f"feater://{name}",
    )
    options = (
        "--det-cat-id",
        1,
        "--bbox-thr",
        0.9,
        "--device",
        "cpu",
        "--output-root",
        "out",
        "--save-predictions",
    )
    script = sys.executable, "-m", "feater_mm.stock", "demo/topdown_demo_with_mmdet.py"
    finish(start(*script, *models, "--input", ASTRONAUT, *options, cwd=tmp_path))
    (person,) = json.loads((tmp_path / "out/results_astronaut.json").read_text())["instance_info"]
    assert np.linalg.norm(np.array(person["keypoints"][0]) - LANDMARKS["nose"]) < CELL
    assert (tmp_path / "out/astronaut.png").exists()
