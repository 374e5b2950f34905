"""The packaged model and the default detector, which is downloaded on first use, on real photos."""

import itertools
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import smplx
import torch
from mmengine import Config, DefaultScope
from mmpose.evaluation.functional.mesh_eval import compute_similarity_transform
from numpy.testing import assert_allclose
from PIL import Image, ImageOps
from scipy.spatial.transform import Rotation

from feater_mm import Inferencer
from feater_mm.body.files import OPEN_BODY
from feater_mm.cli import main
from feater_mm.complexity import build_without_smpl
from feater_mm.errors import InputError
from feater_mm.inference.batch import WRITERS
from feater_mm.inference.detector import DEFAULT_CONFIG, DEFAULT_WEIGHTS, Detector, _resolve
from feater_mm.inference.images import read_image
from feater_mm.inference.jobs import plan
from feater_mm.weights.files import write_weights
from tests import clips
from tests.paths import PHOTOS
from tests.test_outputs import SCENE, write
from tests.workspace import config_of, finish, start, tool

ASTRONAUT = PHOTOS / "astronaut.png"
BOX = [20, 15, 365, 511]
CELL = 22  # of the heatmaps, in pixels of this photo
# Model-labelled by looking at the photo.
LANDMARKS = {
    "nose": (224, 127),
    "left_eye": (247, 103),
    "right_eye": (203, 101),
    "left_shoulder": (325, 260),
    "right_shoulder": (100, 245),
}


def projected(person, points):
    return (points @ person.intrinsics.T)[:, :2] / points[:, 2:]


def test_the_astronaut_is_found_with_a_mesh_on_her(inferencer):
    (person,) = inferencer(ASTRONAUT)
    assert_allclose(person.box, BOX, atol=20)
    found = dict(zip(inferencer.keypoint_names, person.keypoints, strict=True))
    on_mesh = dict(zip(inferencer.joint_names, projected(person, person.joints_cam), strict=True))
    for name, pixel in LANDMARKS.items():
        assert np.linalg.norm(found[name] - pixel) < (45 if "shoulder" in name else CELL), name
        assert np.linalg.norm(on_mesh.get(name, pixel) - np.array(pixel)) < 55, name
    assert person.keypoint_scores[0] > 0.5 > person.keypoint_scores[-1]  # Her ankles are cut off.
    assert inferencer.faces.max() == len(person.vertices_cam) - 1


def test_nobody_means_no_people(inferencer):
    assert inferencer(PHOTOS / "coffee.png") == []
    assert inferencer(ASTRONAUT, boxes=[]) == []


def test_parameters_give_the_vertices_through_stock_smplx(inferencer):
    (person,) = inferencer(ASTRONAUT, [BOX])
    pose = torch.tensor(Rotation.from_matrix(person.rotations).as_rotvec()).float().view(1, 72)
    betas, translation = torch.tensor(person.betas)[None], torch.tensor(person.translation)[None]
    posed = smplx.SMPL(str(OPEN_BODY))(betas, pose[:, 3:], pose[:, :3], translation)
    assert_allclose(posed.vertices[0].detach(), person.vertices_cam, atol=1e-4)
    assert_allclose(posed.joints[0, :24].detach(), person.joints_cam[:24], atol=1e-4)


def test_people_share_one_camera_and_the_smaller_is_farther():
    scene, photo = Image.new("RGB", (1000, 520)), Image.open(ASTRONAUT)
    scene.paste(photo), scene.paste(photo.resize((256, 256)), (700, 100))
    inferencer = Inferencer(focal=1500, detector="a detector that is never loaded")
    near, *_, far = inferencer(scene, [BOX] * 8 + [np.array(BOX) / 2 + (700, 100, 700, 100)])
    assert (
        near.intrinsics.tolist()
        == far.intrinsics.tolist()
        == [[1500, 0, 499.5], [0, 1500, 259.5], [0, 0, 1]]
    )
    assert 1.6 < far.joints_cam[12, 2] / near.joints_cam[12, 2] < 2.5
    assert_allclose(projected(far, far.joints_cam)[16:18], far.keypoints[5:7], atol=20)
    assert far.track_id == 8


@pytest.mark.parametrize(
    "boxes", [[[1, 2, 3]], [1, 2, 3, 4], [[5, 5, 5, 9]], [[0, 0, np.nan, 9]], [[600, 0, 700, 9]]]
)
def test_bad_boxes_are_refused(inferencer, boxes):
    with pytest.raises(InputError, match=r"(?i)box"):
        inferencer(ASTRONAUT, boxes)


def test_real_people_get_meshes_and_empty_photos_none(inferencer, shared):
    document = json.loads(
        (shared / "data/coco/annotations/person_keypoints_train2017.json").read_text()
    )
    errors, empty = [], 0
    for image in document["images"]:
        labelled = [
            person for person in document["annotations"] if person["image_id"] == image["id"]
        ]
        path = shared / "data/coco/train2017" / image["file_name"]
        if not labelled:
            empty += 1
            assert inferencer(path) == [], path
        for truth in (person for person in labelled if person["num_keypoints"] >= 6):
            x, y, w, h = truth["bbox"]
            (person,) = inferencer(path, [[x, y, x + w, y + h]])
            true = np.reshape(truth["keypoints"], (17, 3))[5:]
            joints = person.joints_cam[[16, 17, 18, 19, 20, 21, 1, 2, 4, 5, 7, 8]]
            errors += list(
                np.linalg.norm(projected(person, joints) - true[:, :2], axis=1)[true[:, 2] > 0]
                / max(w, h)
            )
    assert empty == 6
    assert np.mean(np.array(errors) < 0.1) > 0.67


def test_the_packaged_weights_reach_their_bar_on_lsp(shared, tmp_path):
    (tmp_path / "data").symlink_to(shared / "data")
    tool(
        "test.py",
        config_of("feater-open"),
        "feater://feater-open",
        "--out",
        "scores.json",
        cwd=tmp_path,
    )
    assert json.loads((tmp_path / "scores.json").read_text())["limbs/PCK"] >= 85


def test_mmposes_own_demo_runs_the_packaged_model(inferencer, tmp_path):
    models = DEFAULT_CONFIG, DEFAULT_WEIGHTS, config_of("feater-open"), "feater://feater-open"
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


def test_a_detector_from_mmdetections_zoo_runs_without_compiled_operators(inferencer, tmp_path):
    from mmdet.registry import MODELS

    config, url = _resolve("rtmdet-t", None)
    assert url.startswith("https://download.openmmlab.com/") and "rtmdet_tiny" in url
    with DefaultScope.overwrite_default_scope("mmdet"):
        state = MODELS.build(Config.fromfile(config).model).state_dict()
    for level in range(3):  # Make it see a large person everywhere.
        state[f"bbox_head.rtm_cls.{level}.bias"] = torch.tensor([5.0] + [-20] * 79)
        state[f"bbox_head.rtm_reg.{level}.bias"] += 12
    write_weights(
        tmp_path / "rtmdet.pth", state | {"ema_backbone_stem_0_conv_weight": torch.ones(1)}
    )
    where = torch.device("cpu"), inferencer.backend
    boxes, scores = Detector("rtmdet-t", tmp_path / "rtmdet.pth", *where)(read_image(ASTRONAUT))
    assert 1 < len(boxes) <= 300 and scores.min() > 0.9
    with pytest.raises(InputError, match=r"rtmdet\.pth: The weights do not fit"):
        Detector("rtmdet-s", tmp_path / "rtmdet.pth", *where)
    with pytest.raises(InputError, match="--detector-weights"):
        Detector(config, None, *where)


def test_a_detector_whose_neck_cannot_be_traced_stays_in_pytorch(inferencer, tmp_path):
    from mmdet.registry import MODELS

    config, _ = _resolve("libra-retinanet_r50_fpn_1x_coco", "unused")
    with DefaultScope.overwrite_default_scope("mmdet"):
        write_weights(tmp_path / "w.pth", MODELS.build(Config.fromfile(config).model).state_dict())
    detector = Detector(config, tmp_path / "w.pth", torch.device("cpu"), inferencer.backend)
    assert len(detector.model.extract_feat(torch.zeros(1, 3, 128, 160))) == 5


def test_the_flip_test_corrects_half_a_pixel_sideways_only():
    found = []
    for flip_test in (False, True):
        inferencer = Inferencer(
            backend="torch", precision="full", device="cpu", flip_test=flip_test
        )
        head = inferencer.model.head
        head.solve = lambda maps, *_, solve=head.solve: solve(maps)  # the same answer for both
        found.append(inferencer(ASTRONAUT, [[100, 50, 300, 363.6]])[0].keypoints)
    assert np.allclose(found[1] - found[0], (-1, 0), atol=1e-3)  # A crop's pixel is two here.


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
    assert list(document) == ["format_version", "source", "keypoint_names", "joint_names", "frames"]
    (person,) = document["frames"][0]["people"]
    assert person["box"] == [0, 0, 512, 512] and "vertices_cam" not in person
    assert np.shape(person["rotations"]) == (24, 3, 3) and len(person["joints_cam"]) == len(
        document["joint_names"]
    )
    changed = np.abs(read_image(out / "été.jpg") - read_image(ASTRONAUT).astype(int)).max(-1) > 30
    assert changed[280:380, 150:280].mean() > 0.9 and changed[:150, 400:].mean() < 0.02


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


def test_results_never_replace_an_input_or_each_other(tmp_path):
    names = ["a/x.jpg", "b/x.jpg", "b/X.png", "b/x-2.jpg"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True), (tmp_path / name).touch()
    jobs = plan([tmp_path / name for name in [*names, "a"]], tmp_path / "out")
    assert [job.stem.name for job in jobs] == ["x", "x-3", "X-4", "x-2"]
    assert (
        plan([tmp_path / "a"], tmp_path / "b")[0].stem.name == "x-3"
    )  # b's photos are in the way.


@pytest.mark.parametrize("is_video", [False, True])
@pytest.mark.parametrize("kind", WRITERS)
def test_a_rerun_replaces_only_its_own_results(kind, is_video, tmp_path):
    first, second = tmp_path / "x.png", tmp_path / "x.gif"
    first.touch(), second.touch()
    (job,) = plan([first], tmp_path / "out")
    frames = clips.frames_of([0], [[clips.person(clips.pose(), (0, 0, 4))]])
    write(frames, job.stem, [kind], SCENE._replace(is_video=is_video, mark=job.mark))
    assert [plan([path], tmp_path / "out")[0].stem.name for path in (first, second)] == ["x", "x-2"]


def test_pictures_as_people_save_them_read_alike(tmp_path):
    photo = Image.open(ASTRONAUT).crop((100, 0, 400, 200))
    grey, exif = np.asarray(photo.convert("L")), Image.Exif()
    for orientation in range(1, 9):
        exif[0x0112] = orientation
        Image.fromarray(grey).save(tmp_path / "grey.png", exif=exif)
        Image.fromarray(grey).save(tmp_path / "grey.tif", exif=exif)
        upright = ImageOps.exif_transpose(Image.open(tmp_path / "grey.png")).convert("RGB")
        assert all(
            np.array_equal(read_image(tmp_path / f"grey.{k}"), upright) for k in ("png", "tif")
        )
    exif[0x0112] = 6
    photo.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned.png", exif=exif)
    (
        photo.convert("RGBA").save(tmp_path / "alpha.png"),
        photo.save(tmp_path / "lossless.webp", lossless=True),
    )
    photo.convert("CMYK").save(tmp_path / "print.tif")
    for name in ("turned.png", "alpha.png", "lossless.webp", "print.tif"):
        assert np.array_equal(read_image(tmp_path / name), photo), name
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    photo.convert("L").convert("P").save(tmp_path / "palette.gif")
    for source in (tmp_path / "deep.png", tmp_path / "palette.gif", grey):
        assert np.array_equal(read_image(source), np.dstack([grey] * 3))


def test_unusable_pictures_are_named(tmp_path):
    (tmp_path / "cut.png").write_bytes(ASTRONAUT.read_bytes()[:9999])
    (tmp_path / "huge.ppm").write_bytes(b"P6 13000 13000 255 ")
    for name, cause in (
        ("cut.png", "truncated"),
        ("huge.ppm", "limit of 160"),
        ("none.jpg", "No such file"),
    ):
        with pytest.raises(InputError, match=f"{name}.*{cause}"):
            read_image(tmp_path / name)
    with pytest.raises(InputError, match="uint8"):
        read_image(np.zeros((9, 9, 3)))


def test_models_are_listed_without_torch(tmp_path):
    code = "import sys, feater_mm.cli as c; c.main(['models', '--json'])"
    code += "; assert 'torch' not in sys.modules"
    rows = json.loads(finish(start(sys.executable, "-c", code, cwd=tmp_path)))
    assert [row["name"] for row in rows[:4]] == [
        "feater-open",
        "feater-coco",
        "feater-mesh",
        "feater-released",
    ]
    assert (
        rows[3]["params"] == 11_492_028
        and Path(rows[3]["config"]).read_text() == config_of("feater-released").read_text()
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


def test_three_cameras_agree_on_one_moment(inferencer):
    limbs, views = [16, 17, 18, 19, 20, 21, 1, 2, 4, 5, 7, 8], []
    for yaw in (20, 130, 250):
        true = clips.person(clips.pose(yaw, 1, 0.6), (0, 0.1, 3.5))
        (found,) = inferencer(clips.photograph([true]), [true.box])
        views.append(found.joints_cam[limbs])
    for a, b in itertools.combinations(views, 2):
        assert np.linalg.norm(compute_similarity_transform(a, b) - b, axis=1).mean() < 0.09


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
