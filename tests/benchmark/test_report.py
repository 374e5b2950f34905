import json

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
