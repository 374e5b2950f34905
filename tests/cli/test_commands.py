import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from mmengine import Config
from PIL import ExifTags, Image

from feater_mm import load_clip
from feater_mm.benchmark.complexity import build_without_smpl
from feater_mm.cli import main
from feater_mm.media.images import read_image
from feater_mm.weights.files import write_weights
from tests import clips
from tests.photo import ASTRONAUT, BOX, tagged
from tests.workspace import config_of, finish, start


def test_infer_writes_an_overlay_and_json_and_goes_on_past_a_bad_file(tmp_path, capsys):
    photos, out = tmp_path / "my photos", tmp_path / "out"
    photos.mkdir()
    shutil.copy(ASTRONAUT, photos / "été.PNG")
    (
        (photos / "broken.jpg").write_text("not a photo"),
        (photos / ".hidden.jpg").write_text("skipped"),
    )
    with pytest.raises(SystemExit) as stop:
        main(["infer", str(photos), "--out", str(out), "--detector", "none"])
    assert stop.value.code == 1 and capsys.readouterr().err.count("error:") == 1
    assert sorted(path.name for path in out.iterdir()) == ["été.jpg", "été.json"]

    document = json.loads((out / "été.json").read_text())
    assert {"format_version", "keypoint_names", "joint_names", "frames"} <= set(document)
    assert "complete" not in document
    (person,) = document["frames"][0]["people"]
    assert person["box"] == [0, 0, 512, 512] and "vertices_cam" not in person
    assert np.shape(person["rotations"]) == (24, 3, 3) and len(person["joints_cam"]) == len(
        document["joint_names"]
    )
    changed = np.abs(read_image(out / "été.jpg") - read_image(ASTRONAUT).astype(int)).max(-1) > 30
    assert changed[280:380, 150:280].mean() > 0.9 and changed[:150, 400:].mean() < 0.02


def test_results_record_each_inputs_focal_length_and_its_source(tmp_path):
    for name, tags in (("phone", {ExifTags.Base.FocalLengthIn35mmFilm: 26}), ("plain", {})):
        tagged(Image.open(ASTRONAUT), tmp_path / f"{name}.jpg", tags)
    out, diagonal = tmp_path / "out", np.hypot(512, 512)
    main(["infer", str(tmp_path), "--out", str(out), "--detector", "none", "--save", "json,npz"])
    for name, share, source in (("phone", 26 / 43.27, "exif"), ("plain", 0.75, "assumed")):
        document = json.loads((out / f"{name}.json").read_text())
        focal = pytest.approx(share * diagonal, rel=1e-3)
        assert document["frames"][0]["people"][0]["intrinsics"][0][0] == focal
        assert (document["focal"], document["focal_source"]) == (focal, source)
        camera = load_clip(out / f"{name}.npz").camera
        assert (camera.focal, camera.focal_source) == (focal, source)


def test_a_2d_model_gives_keypoints_only(tmp_path):
    write_weights(
        tmp_path / "w.pth",
        build_without_smpl(Config.fromfile(config_of("feater-coco"))).state_dict(),
    )
    main(
        [
            "infer",
            str(ASTRONAUT),
            "--out",
            str(tmp_path),
            "--detector",
            "none",
            "--model",
            "feater-coco",
            "--weights",
            str(tmp_path / "w.pth"),
        ]
    )
    (person,) = json.loads((tmp_path / "astronaut.json").read_text())["frames"][0]["people"]
    assert np.shape(person["keypoints"]) == (17, 2) and person["joints_cam"] is None


def test_models_are_listed_without_torch(tmp_path):
    code = "import sys, feater_mm.cli as c; c.main(['models', '--json'])"
    code += "; assert 'torch' not in sys.modules"
    rows = json.loads(finish(start(sys.executable, "-c", code, cwd=tmp_path)))
    assert [row["name"] for row in rows[:5]] == [
        "feater-open",
        "feater-open-tiny",
        "feater-coco",
        "feater-mesh",
        "feater-released",
    ]
    assert (
        rows[4]["params"] == 11_492_028
        and Path(rows[4]["config"]).read_text() == config_of("feater-released").read_text()
    )


def test_a_failure_is_one_line_without_a_traceback(tmp_path):
    command = (
        sys.executable,
        "-c",
        "from feater_mm.cli import main; main()",
        "infer",
        ASTRONAUT,
        "--out",
        "out",
    )
    output = finish(start(*command, "--body", "SMPL.pkl", cwd=tmp_path), succeeds=False)
    assert output.startswith("error: SMPL.pkl: no such body file") and output.count("\n") == 1


def test_infer_reads_videos_beside_pictures_and_takes_boxes(tmp_path, capsys):
    inputs, photo = tmp_path / "in", read_image(ASTRONAUT)
    inputs.mkdir()
    clips.write_video(inputs / "her.MOV", [photo] * 6, np.arange(6) / 10)
    shutil.copy(ASTRONAUT, inputs / "her.png")
    (inputs / "bad.mp4").write_text("not a video")
    with pytest.raises(SystemExit):
        main(
            [
                "infer",
                str(inputs),
                "--out",
                str(tmp_path),
                "--start",
                "0.2",
                "--side-view",
                "--max-people",
                "1",
            ]
        )
    assert "bad.mp4" in capsys.readouterr().err and not list(tmp_path.glob("bad*"))
    frames = json.loads((tmp_path / "her.json").read_text())["frames"]
    assert [(f["index"], len(f["people"])) for f in frames] == [(2, 1), (3, 1), (4, 1), (5, 1)]
    assert read_image(tmp_path / "her-2.jpg").shape == (512, 1024, 3)

    labels = dict(
        images=[dict(id=1, file_name="her.png")],
        annotations=[dict(image_id=1, bbox=[20, 15, 345, 496])],
    )
    (inputs / "her.json").write_text(json.dumps(labels))
    command = [
        "infer",
        str(inputs / "her.png"),
        "--boxes",
        str(inputs / "her.json"),
        "--out",
        str(tmp_path),
    ]
    main([*command[:-1], str(inputs)])  # beside its input and its labels, which must survive
    assert json.loads((inputs / "her-2.json").read_text())["frames"][0]["people"][0]["box"] == BOX
    assert json.loads((inputs / "her.json").read_text()) == labels
