import json
import sys

from feater_mm.benchmark.jobs import jobs
from feater_mm.benchmark.subjects import write_video
from feater_mm.benchmark.timing import peak_mb
from feater_mm.cli import main
from feater_mm.inference.sample import SAMPLE_PHOTO
from feater_mm.media.images import read_image


def test_the_benchmark_reports_every_part(tmp_path, capsys):
    video = write_video(tmp_path / "her.mp4", [read_image(SAMPLE_PHOTO)] * 3)
    options = "--rounds", 1, "--input", video, "--json", tmp_path / "speed.json"
    main(["benchmark", "--model", "feater-open-tiny", "--backend", "openvino", *map(str, options)])
    report = json.loads((tmp_path / "speed.json").read_text())
    assert report["params"] > 5e6 and "A training step" in capsys.readouterr().out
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


def test_whole_jobs_are_timed(inferencer, tmp_path):
    video = write_video(tmp_path / "her.mp4", [read_image(SAMPLE_PHOTO)] * 3)
    rows = jobs({"model": "feater-open-tiny"}, video, None, tmp_path, rounds=1)
    assert [row["unit"] for row in rows] == [*"HHHHH", "import torch"]
    assert all(row["ratio"] > 0 for row in rows) and (tmp_path / "job.mp4").exists()
