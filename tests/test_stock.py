import json
import sys

import numpy as np

from feater_mm.inference.detector import CONFIGS
from tests.photo import ASTRONAUT, CELL, LANDMARKS
from tests.workspace import config_of, finish, start


def test_mmposes_own_demo_runs_the_packaged_model(inferencer, tmp_path):
    models = (
        CONFIGS["detr"],
        "detr://facebook/detr-resnet-50",
        config_of("feater-open"),
        "feater://feater-open",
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
