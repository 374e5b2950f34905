import json
import sys

from feater_mm.benchmark.timing import peak_mb
from feater_mm.cli import main


def test_the_benchmark_reports_every_part(tmp_path, capsys):
    main(
        ["benchmark", "--backend", "torch", "--rounds", "1", "--json", str(tmp_path / "speed.json")]
    )
    report = json.loads((tmp_path / "speed.json").read_text())
    assert report["params"] > 2e7 and "A training step" in capsys.readouterr().out
    stages = {row["stage"] for row in report["parts"]["pipeline"]}
    assert stages >= {
        "decode",
        "detect",
        "crop",
        "network",
        "head and kinematics",
        "draw",
        "encode",
    }
    assert {row["batch"] for row in report["parts"]["model"]} == {1, 8}
    assert all(row["saved_mb"] > 1 for row in report["parts"]["training"])


def test_an_annotation_file_is_timed(workspace, smpl, tmp_path):
    inputs = workspace / "data/spin/mpii_train.npz", workspace / "data/mpii"
    options = "--annotations", *inputs, "--body", smpl, "--json", tmp_path / "speed.json"
    main(["benchmark", "--parts", "dataset", *map(str, options)])
    ((row,),) = json.loads((tmp_path / "speed.json").read_text())["parts"].values()
    assert row["samples"] == 9 and row["per_second"] > 0


def test_the_peak_of_memory_is_left_out_where_the_system_does_not_tell_it(monkeypatch):
    assert peak_mb() > 50
    monkeypatch.setitem(sys.modules, "resource", None)  # as on Windows
    assert peak_mb() is None
