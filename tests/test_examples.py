"""Each file of examples/, run as its first lines say."""

import json
import sys

import numpy as np
import torch
import trimesh
from PIL import Image

import feater_mm.plugin  # noqa: F401
from feater_mm import Inferencer, zoo
from feater_mm.cli import main
from feater_mm.weights.files import read_checkpoint
from tests.paths import ROOT
from tests.photo import ASTRONAUT, BOX, CELL, LANDMARKS
from tests.runners import runner_from
from tests.workspace import config_of, finish, start

EXAMPLES = ROOT / "examples"


def run(name, *arguments, cwd):
    return finish(start(sys.executable, EXAMPLES / name, *arguments, cwd=cwd))


def assert_finds_the_nose_and_a_mesh(output):
    nose, mesh = (output.split(label)[1].split() for label in ("nose: ", "mesh: "))
    assert np.linalg.norm(np.array(nose[:2], float) - LANDMARKS["nose"]) < CELL
    assert int(mesh[0]) > 6000


def test_inference_topdown(tmp_path):
    assert_finds_the_nose_and_a_mesh(run("inference_topdown.py", ASTRONAUT, *BOX, cwd=tmp_path))


def test_mmpose_inferencer(tmp_path):
    assert_finds_the_nose_and_a_mesh(run("mmpose_inferencer.py", ASTRONAUT, "out", cwd=tmp_path))
    (person,) = json.loads((tmp_path / "out/predictions/astronaut.json").read_text())
    assert np.shape(person["rotations"]) == (24, 3, 3)
    assert (tmp_path / "out/visualizations/astronaut.png").exists()


def test_the_onnx_graph_gives_the_inferencers_mesh(tmp_path):
    photo = tmp_path / "wide.png"  # She is off the axis, where placement also turns her.
    Image.open(ASTRONAUT).crop((0, 0, 1100, 600)).save(photo)
    main(["export", "--out", str(tmp_path / "m.onnx")])
    run("onnx_mesh.py", "m.onnx", photo, *BOX, 900, "mesh.obj", cwd=tmp_path)
    mesh = trimesh.load(tmp_path / "mesh.obj", process=False)
    inferencer = Inferencer(backend="torch", precision="full", device="cpu", focal=900)
    (person,) = inferencer(photo, [BOX])
    assert np.linalg.norm(mesh.vertices - person.vertices_cam, axis=1).mean() < 0.005
    assert np.array_equal(mesh.faces, inferencer.faces)


def test_fine_tuning_follows_its_step_count_and_teaches_3d_from_2d_labels(
    workspace, tmp_path, monkeypatch
):
    monkeypatch.chdir(workspace)
    options = {"train_cfg.max_iters": 3, "test_dataloader.dataset.indices": 2}
    options |= {"train_dataloader.batch_size": 2, "train_dataloader.num_workers": 0}
    options["custom_hooks.5.tolerance"] = 1e3  # The teacher does not know these stick figures.
    runner = runner_from(EXAMPLES / "finetune_config.py", tmp_path, **options)
    runner.train()
    logs = {key: log.data[0] for key, log in runner.message_hub.log_scalars.items()}
    assert all(logs[f"train/loss_{term}"].all() for term in ("joints", "depth_hints", "twists"))
    warm_up, cosine = np.linspace(0.05, 1, 20)[:3], (1 + np.cos(np.pi * np.arange(3) / 3)) / 2
    assert np.allclose(logs["train/lr"] / logs["train/lr"][0], warm_up / 0.05 * cosine)
    assert 0 <= runner.test()["limbs/PCK"] <= 100

    packaged = read_checkpoint(zoo.find_model("feater-open").weights)["state_dict"]
    tuned = Inferencer(weights=tmp_path / "iter_3.pth", backend="torch", device="cpu")
    change = tuned.model.neck.pos_embed - packaged["neck.pos_embed"]
    assert 0 < change.abs().max() < 1e-3 and len(tuned(ASTRONAUT, [BOX])) == 1


def test_the_fine_tuning_config_inherits_the_model_that_is_packaged():
    text = (ROOT / "configs/feater/feater-open_finetune.py").read_text()
    assert f'_base_ = ["{config_of("feater-open").name}"]' in text


def test_the_tiny_model_is_fine_tuned_on_its_own_crops(workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(workspace)
    options = {"train_dataloader.dataset.data_root": "data/everyday", "train_cfg.max_iters": 2}
    options |= {"train_dataloader.dataset.ann_file": "coco_train.json"}
    options |= {"train_dataloader.dataset.data_prefix.img": "coco_train"}
    options |= {"train_dataloader.batch_size": 2, "train_dataloader.num_workers": 0}
    runner = runner_from(ROOT / "configs/feater/feater-open-tiny_finetune.py", tmp_path, **options)
    runner.train()
    tuned = Inferencer("feater-open-tiny", tmp_path / "iter_2.pth", backend="torch", device="cpu")
    shipped, own = tuned.model.cfg, runner.cfg
    assert shipped.test_dataloader.dataset.pipeline == own.test_dataloader.dataset.pipeline
    # Weights would load without a word into blocks with other heads.
    assert shipped.model.neck == own.model.neck
    assert shipped.model.head.reconstruction == own.model.head.reconstruction
    packaged = read_checkpoint(zoo.find_model("feater-open-tiny").weights)["state_dict"]
    assert 0 < (tuned.model.neck.pos_embed - packaged["neck.pos_embed"]).abs().max() < 1e-3
    (person,) = tuned(ASTRONAUT, [BOX])
    assert np.linalg.norm(person.keypoints[0] - LANDMARKS["nose"]) < 2 * CELL


def test_a_timm_backbone_trains(workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(workspace)
    options = {"train_dataloader.batch_size": 2, "train_dataloader.num_workers": 0}
    options |= dict.fromkeys(("val_cfg", "val_dataloader", "val_evaluator"))
    options |= {"train_cfg.max_epochs": 1, "train_dataloader.sampler.epoch_length": 0.2}
    options |= {"model.backbone.pretrained": False, "default_hooks.checkpoint": None}
    runner = runner_from(EXAMPLES / "timm_backbone_config.py", tmp_path, **options)
    before = runner.model.backbone.model.conv1.weight.clone()
    runner.train()
    assert not torch.equal(before, runner.model.backbone.model.conv1.weight)
    assert runner.message_hub.get_scalar("train/loss_volumes").current() > 0
