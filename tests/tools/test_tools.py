"""The scripts around feater-open's recipe, run in this process."""

import json
import runpy
import shutil
import sys

import numpy as np
import pytest
import torch
from PIL import Image

from feater_mm import Inferencer, zoo
from feater_mm.datasets import AddPseudoLabels
from feater_mm.datasets.visibility import visibility_of_labelled
from feater_mm.geometry.skeleton import COCO_NAMES, COCO_POINTS, NUM_POINTS, POINT
from feater_mm.targets import Visibility
from feater_mm.weights.files import read_checkpoint
from tests import formats
from tests.paths import ROOT
from tests.photo import ASTRONAUT, BOX, CELL, LANDMARKS


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / "tools" / name), run_name="__main__")

    monkeypatch.chdir(tmp_path)
    return run


def test_a_sample_of_coco_keeps_its_labelled_people_and_their_photos(run, crowd, tmp_path):
    for split in ("train", "val"):
        labels = tmp_path / f"coco/annotations/person_keypoints_{split}2017.json"
        (folder := tmp_path / f"coco/{split}2017").mkdir(parents=True)
        for name in formats.coco(crowd[:4], labels):
            Image.new("RGB", (8, 8)).save(folder / name)
        document = json.loads(labels.read_text())
        document["annotations"][0]["num_keypoints"], document["annotations"][1]["iscrowd"] = 0, 1
        labels.write_text(json.dumps(document))
    run("prepare_everyday.py", "coco", "coco")
    written = json.loads((tmp_path / "data/everyday/coco_val.json").read_text())
    assert sorted(written["annotations"], key=lambda p: p["id"]) == document["annotations"][2:]
    photos = {path.name for path in (tmp_path / "data/everyday/coco_val").iterdir()}
    assert photos == {"000000000002.jpg", "000000000003.jpg"}
    with pytest.raises(SystemExit, match="exists already"):
        run("prepare_everyday.py", "coco", "coco")


def test_stanford40_is_labelled_in_its_own_boxes(run, tmp_path):
    for folder in ("JPEGImages", "XMLAnnotations"):
        (tmp_path / "s40" / folder).mkdir(parents=True)
    Image.open(ASTRONAUT).save(tmp_path / "s40/JPEGImages/posing_001.jpg")
    names = ("xmin", "ymin", "xmax", "ymax")
    box = "".join(f"<{name}>{value}</{name}>" for name, value in zip(names, BOX, strict=True))
    text = f"<annotation><object><bndbox>{box}</bndbox></object></annotation>"
    (tmp_path / "s40/XMLAnnotations/posing_001.xml").write_text(text)
    run("prepare_everyday.py", "stanford40", "s40")
    (person,) = json.loads((tmp_path / "data/everyday/stanford40.json").read_text())["annotations"]
    keypoints = np.reshape(person["keypoints"], (17, 3))
    assert person["bbox"] == [20, 15, 345, 496]
    assert np.linalg.norm(keypoints[0] - (*LANDMARKS["nose"], 2)) < CELL
    assert not keypoints[15:].any()  # Her ankles are cut off.


def test_a_calibration_beside_tuned_weights_gives_them_int8(run, tmp_path):
    tuned = read_checkpoint(zoo.find_model("feater-open").weights)
    tuned["state_dict"]["backbone.vit.blocks.11.mlp.fc1.weight"] *= 1.01
    torch.save(tuned, "tuned.pth")
    for name in ("train.png", "val.png"):
        shutil.copy(ASTRONAUT, name)
    labels = {"images": [{"id": 1, "file_name": "train.png"}], "annotations": []}
    labels["annotations"].append({"image_id": 1, "bbox": [20, 15, 345, 496]})
    (tmp_path / "train.json").write_text(json.dumps(labels))
    run("calibrate_int8.py", "train.json", ".", "--weights", "tuned.pth", "--spare", "0")
    assert Inferencer(weights="tuned.pth", backend="torch").estimator.network.is_calibrated
    (tmp_path / "tuned.int8.npz").unlink()
    assert not Inferencer(weights="tuned.pth", backend="torch").estimator.network.is_calibrated


def test_publishing_averages_and_never_replaces_a_training_checkpoint(run, tmp_path):
    for value in (1.0, 2.0, 6.0):
        state = {"w": torch.full((2, 2), value), "kind": torch.tensor(1)}
        torch.save({"state_dict": state}, tmp_path / f"{value:.0f}.pth")
    shutil.copy("6.pth", "kept")
    run("publish_weights.py", "1.pth", "2.pth", "6.pth", "out.pth")
    state = read_checkpoint("out.pth")["state_dict"]
    assert state["w"].tolist() == [[3, 3], [3, 3]] and state["kind"].dtype == torch.int64
    with pytest.raises(SystemExit, match="is a checkpoint itself"):
        run("publish_weights.py", "1.pth", "2.pth", "6.pth")
    assert (tmp_path / "6.pth").read_bytes() == (tmp_path / "kept").read_bytes()


def test_pseudo_labels_complete_the_people_whose_labels_the_teacher_agrees_with(run, tmp_path):
    (person,) = Inferencer()(ASTRONAUT, [BOX])
    labels = np.column_stack([person.keypoints + 2, 2 * (np.arange(17) < 7)])
    common = dict(image_id=1, category_id=1, bbox=[*BOX[:2], BOX[2] - BOX[0], BOX[3] - BOX[1]])
    wrong, few = labels + (60, 0, 0), labels * (np.arange(17) < 3)[:, None]
    people = [
        dict(common, id=id_, keypoints=own.ravel().tolist())
        for id_, own in {5: wrong, 6: labels, 7: few}.items()
    ]
    images = [dict(id=1, file_name=ASTRONAUT.name, width=512, height=512)]
    categories = [dict(id=1, name="person", keypoints=COCO_NAMES)]
    content = dict(images=images, annotations=people, categories=categories)
    (tmp_path / "mine.json").write_text(json.dumps(content))
    run("make_pseudo_labels.py", "mine.json", ASTRONAUT.parent, "mine.npz")

    add = AddPseudoLabels("mine.npz")
    keypoints, labelled = np.zeros((1, NUM_POINTS, 2), "f"), np.zeros((1, NUM_POINTS), "f")
    keypoints[0, COCO_POINTS], labelled[0, COCO_POINTS] = labels[:, :2], labels[:, 2] > 0
    given = dict(keypoints=keypoints, keypoints_visible=labelled)
    given["visibility"] = visibility_of_labelled(labelled > 0)
    assert ["points_cam" in add(dict(given, id=id_)) for id_ in (5, 6, 7)] == [False, True, False]
    sample = add(dict(given, id=6))
    assert np.array_equal(sample["keypoints"][labelled > 0], keypoints[labelled > 0])
    # The labels are two pixels off the teacher's estimate, along each axis.
    mean = AddPseudoLabels("mine.npz", relabel=True)(dict(given, id=6))["keypoints"]
    assert np.median(keypoints[labelled > 0] - mean[labelled > 0]) == pytest.approx(1, abs=0.7)
    states = sample["visibility"][0, [POINT["photo_neck"], POINT["left_heel"]]]
    assert states.tolist() == [Visibility.PRESENT, Visibility.ABSENT]
    # The pose is in the crop's axes: seen from afar, it lies on the labels.
    flat = sample["points_cam"][0, COCO_POINTS[:7], :2]
    assert (
        np.corrcoef((flat - flat.mean(0)).ravel(), (labels - labels[:7].mean(0))[:7, :2].ravel())[
            0, 1
        ]
        > 0.98
    )
