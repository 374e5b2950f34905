"""Training and testing through MMEngine's runner and the launchers, on a few samples."""

import json
import shlex

import pytest
import torch
from huggingface_hub import hf_hub_download
from mmengine import Config, DefaultScope
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmpose.registry import MODELS
from PIL import Image
from safetensors.torch import load_file
from torch.testing import assert_close

from feater_mm import zoo
from feater_mm.engine import FiniteCheckpointHook
from feater_mm.errors import InputError
from feater_mm.weights.files import read_checkpoint
from tests.paths import PHOTOS, ROOT
from tests.runners import runner_of
from tests.workspace import as_arguments, config_of, finish, free_port, offline, start, tool

MAIN_MODELS = ["feater-open", "feater-coco", "feater-mesh", "feater-released"]
ON_CPUS = {"CUDA_VISIBLE_DEVICES": ""}
EVERY_STEP = {"default_hooks.checkpoint.by_epoch": False, "default_hooks.checkpoint.interval": 1}


@pytest.fixture(autouse=True)
def in_workspace(workspace, monkeypatch):
    monkeypatch.chdir(workspace)


@pytest.mark.parametrize("name", [model.name for model in zoo.list_models()])
def test_every_config_trains_a_step_and_evaluates(name, tmp_path):
    options = {"default_hooks.checkpoint": None, "model.test_cfg.flip_test": name in MAIN_MODELS}
    if name.startswith(("feater-mesh", "feater-released")):
        options |= {f"val_dataloader.dataset.datasets.{index}.indices": 1 for index in range(2)}
    elif name.startswith("dcgnet") and "open" not in name:
        options |= {f"val_dataloader.dataset.datasets.{index}.indices": 1 for index in range(4)}
    else:
        options["val_dataloader.dataset.indices"] = 2
    runner = runner_of(name, tmp_path, **options)
    runner.train()
    scores = {key: log.current() for key, log in runner.message_hub.log_scalars.items()}
    metrics = {
        "feater-open": "coco/AP",
        "feater-coco": "coco/AP",
        "dcgnet-open": "limbs/synthetic/MPVE",
        "dcgnet": "spin/3dhp/PA-AUC",
        "": "hybrik/3dpw/MPVE",
    }
    expected = next(metric for family, metric in metrics.items() if name.startswith(family))
    assert 0 < scores["train/loss"] < float("inf") and 0 <= scores[f"val/{expected}"] < float("inf")
    assert len(list(tmp_path.glob("*/vis_data/vis_image/prediction_*.png"))) >= 2
    # The HRNet mesh models start here without their stage one.
    assert ("train/loss_volumes" in scores) == name.startswith(("feater-mesh", "feater-released"))


@pytest.mark.parametrize(
    "name",
    [
        *MAIN_MODELS[:2],
        "dcgnet-open",
        *(pytest.param(name, marks=pytest.mark.slow) for name in MAIN_MODELS[2:]),
    ],
)
def test_two_ranks_resume_to_the_weights_of_an_unbroken_run(name, workspace, tmp_path):
    options = offline(name) | {
        **EVERY_STEP,
        "default_hooks.checkpoint.interval": 2,
        "train_dataloader.batch_size": 1,
    }
    del options["val_dataloader.num_workers"]
    if name.endswith("open"):
        options |= {"train_cfg.max_iters": 4, "train_dataloader.num_workers": 1}
    else:  # One epoch of four steps, stopped in its middle.
        options |= {"train_cfg.max_epochs": 1, "train_dataloader.sampler.epoch_length": 0.8}
    for folder, resume in (("whole", []), ("resumed", ["--resume", tmp_path / "whole/iter_2.pth"])):
        arguments = (
            "--no-validate",
            "--work-dir",
            tmp_path / folder,
            *resume,
            *as_arguments(options),
        )
        # On a GPU, sums are not the same from run to run.
        log = tool("dist_train.sh", config_of(name), 2, *arguments, cwd=workspace, **ON_CPUS)
    assert "resumed epoch: 0, iter: 2" in log and "with 2D" in log
    half, whole, resumed = (
        read_checkpoint(tmp_path / path)["state_dict"]
        for path in ("whole/iter_2.pth", "whole/iter_4.pth", "resumed/iter_4.pth")
    )
    assert_close(resumed, whole, atol=1e-6, rtol=0)
    learned = "head.mesh.out.0.weight" if name == "dcgnet-open" else "neck.pos_embed"
    assert (whole[learned] - half[learned]).abs().max() > 1e-6
    assert not [key for key in whole if ".body." in key]


def test_resuming_after_a_billion_steps_loads_only_what_it_trains_on(tmp_path):
    options = {
        "val_cfg": None,
        "val_dataloader": None,
        "val_evaluator": None,
        "default_hooks.checkpoint": None,
    }
    runner, loaded = runner_of("feater-open", tmp_path, 10**9 + 2, **options), []
    for source in runner.train_dataloader.dataset.datasets:
        source.pipeline.transforms.append(lambda sample: loaded.append(sample) or sample)
    runner.train_loop._iter = 10**9
    runner.train()
    assert len(loaded) == 2


@pytest.mark.parametrize("loop", [dict(max_iters=2), dict(max_epochs=1)])
def test_a_stock_sampler_trains_too(tmp_path, loop):
    config = Config.fromfile(config_of("feater-open"))
    config.merge_from_dict(offline("feater-open") | {"default_hooks.checkpoint": None})
    kind = "ResumableIterLoop" if "max_iters" in loop else "ResumableEpochLoop"
    config.train_cfg, config.work_dir = dict(type=kind, val_begin=99, **loop), str(tmp_path)
    config.train_dataloader.sampler = dict(type="DefaultSampler")
    config.train_dataloader.dataset.datasets[3].indices = 2
    config.train_dataloader.dataset.ratios = [0, 0, 0, 1]
    config.visualizer.name = str(tmp_path)
    config.val_cfg = config.val_dataloader = config.val_evaluator = None
    runner = Runner.from_cfg(config)
    runner.train()
    assert runner.iter == loop.get("max_iters", 1)


def test_two_launchers_act_as_two_nodes(workspace, tmp_path):
    options = as_arguments(offline("feater-open") | {"train_cfg.max_iters": 2})
    command = (
        "bash",
        ROOT / "tools/dist_train.sh",
        config_of("feater-open"),
        1,
        "--work-dir",
        tmp_path,
        *options,
    )
    nodes = dict(NNODES="2", PORT=free_port(), OMP_NUM_THREADS="1", **ON_CPUS)
    started = [start(*command, cwd=workspace, NODE_RANK=rank, **nodes) for rank in "10"]
    _, log = map(finish, started)
    assert "GPU number: 2" in log and "coco/AP" in log and (tmp_path / "iter_2.pth").exists()


def test_one_rank_and_two_score_an_odd_count_alike(workspace, released_weights, tmp_path):
    options = offline("feater-released") | {
        "model.test_cfg.flip_test": False,
        "test_dataloader.dataset.ratios": [1, 0, 0],
    }
    options |= {"test_dataloader.dataset.datasets.0.indices": 5, "test_dataloader.batch_size": 2}
    scores = []
    for ranks in (1, 2):
        arguments = (
            "--work-dir",
            tmp_path,
            "--out",
            tmp_path / "scores.json",
            *as_arguments(options),
        )
        log = tool(
            "dist_test.sh",
            config_of("feater-released"),
            released_weights,
            ranks,
            *arguments,
            cwd=workspace,
            **ON_CPUS,
        )
        assert "h36m, protocol hybrik: 5 samples, 14 joints scored, alignment fitted on 17" in log
        scores.append(json.loads((tmp_path / "scores.json").read_text()))
    assert scores[0] == pytest.approx(scores[1], rel=1e-4) and scores[0]["hybrik/h36m/MPJPE"] > 0


@pytest.mark.parametrize("poisoned", ["loss", "gradient"])
def test_a_diverged_run_leaves_the_last_good_checkpoint(tmp_path, poisoned):
    class Poison(Hook):
        def before_train_iter(self, runner, batch_idx, data_batch=None):
            if batch_idx == 1 and poisoned == "loss":
                data_batch["data_samples"][0].gt_instance_labels.betas[:] = torch.nan
            elif batch_idx == 1:
                runner.model.neck.pos_embed.register_hook(lambda gradient: gradient * torch.nan)

    runner = runner_of(
        "feater-open", tmp_path, 3, **EVERY_STEP, **{"default_hooks.checkpoint.max_keep_ckpts": 1}
    )
    runner.register_hook(Poison())
    with pytest.raises(InputError, match=r"diverged.*step 2"):
        runner.train()
    (kept,) = tmp_path.glob("*.pth")
    assert kept.name == "iter_1.pth" and all(
        v.isfinite().all() for v in read_checkpoint(kept)["state_dict"].values()
    )


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        (
            "feater-mesh",
            {"train_dataloader.dataset.ratios": [0, 1, 1, 0]},
            "'betas' needs body labels, 'rotations' needs body .*betas=0 .*weights.rotations=0$",
        ),
        (
            "feater-released",
            {"train_dataloader.dataset.ratios": [0, 1, 0, 1]},
            "'twists' needs twist labels",
        ),
        ("feater-mesh", {"train_dataloader.dataset.data_root": "x"}, r"datasets\.0\.data_root"),
        (
            "feater-mesh",
            {"model.head.mesh.body": "open"},
            "for the SMPL body, but the model's is OPEN",
        ),
        (
            "feater-mesh",
            {"model.init_cfg": dict(type="StageOne", checkpoint="gone.pth")},
            "gone.pth must be the 2D model",
        ),
    ],
)
def test_a_recipe_that_cannot_work_is_refused_at_the_start(tmp_path, name, options, message):
    with pytest.raises(InputError, match=message):
        runner_of(name, tmp_path, **options).train()


def test_the_paper_tables_put_ours_beside_theirs(workspace, released_weights, tmp_path):
    options = offline("feater-released") | {
        f"test_dataloader.dataset.datasets.{i}.indices": 1 for i in range(2)
    }
    output = tool(
        "paper_tables.py",
        f"feater-released={released_weights}",
        "--work-dir",
        tmp_path,
        *as_arguments(options),
        cwd=workspace,
    )
    cells = next(
        line for line in output.splitlines() if line.startswith("| feater-released")
    ).split(" | ")
    score = float(output.split("hybrik/h36m/MPJPE: ")[1].split()[0])
    assert cells[1:4] == ["11.5 / 11.4", "10.2 / 8.8", f"{score:.1f} / 49.9"]
    assert "| feater-coco | 8.1 / 8.1 | 5.2 / 5.4 | - / 74.9 |" in output


@pytest.mark.parametrize(("name", "side"), [("feater-mesh", 256), ("feater-open-tiny", 224)])
def test_samples_are_drawn(workspace, tmp_path, name, side):
    tool(
        "browse_dataset.py",
        name,
        "--count",
        5,
        "--out",
        tmp_path / "samples.png",
        cwd=workspace,
    )
    assert Image.open(tmp_path / "samples.png").size == (8 * side, 3 * side)


def test_feature_maps_are_drawn(workspace, tmp_path):
    tool(
        "draw_feature_maps.py",
        PHOTOS / "astronaut.png",
        "--out",
        tmp_path / "maps.png",
        cwd=workspace,
    )
    assert Image.open(tmp_path / "maps.png").size == (16 * 114, 4 * 236)


@pytest.mark.parametrize(
    ("script", "tail"), [("train", ["a b.py", "--work-dir", "last"]), ("test", ["a b.py", "last"])]
)
def test_slurm_launchers_hand_srun_their_arguments_whole(tmp_path, script, tail):
    (tmp_path / "srun").write_text('#!/usr/bin/env bash\nprintf "%q " "$@"\n')
    (tmp_path / "srun").chmod(0o755)
    output = tool(
        f"slurm_{script}.sh",
        "gpu",
        "my job",
        "a b.py",
        "last",
        cwd=tmp_path,
        GPUS="16",
        PATH=f"{tmp_path}:/usr/bin:/bin",
    )
    words = shlex.split(output)
    assert {"--partition=gpu", "--job-name=my job", "--ntasks=16", "--gres=gpu:8"} <= set(words)
    assert words[words.index("-u") + 1 :] == [
        str(ROOT / f"tools/{script}.py"),
        *tail,
        "--launcher",
        "slurm",
    ]


def test_a_loss_that_stays_infinite_ends_the_run_though_a_scaler_skips_its_steps(tmp_path):
    runner, hook = runner_of("feater-coco-no-transformer", tmp_path), FiniteCheckpointHook()
    for loss in [torch.inf] * 9 + [1.0] + [torch.nan] * 9:
        hook.after_train_iter(runner, 0, outputs={"loss": torch.tensor(loss)})
    with pytest.raises(InputError, match="the loss is not finite"):
        hook.after_train_iter(runner, 0, outputs={"loss": torch.tensor(torch.nan)})


def test_fine_tuning_needs_none_of_the_weights_that_it_replaces(tmp_path):
    gone = {"model.head.lifting.prior.init_cfg.checkpoint": "gone.pth"}
    with pytest.raises(InputError, match=r"gone\.pth.*train_pose_prior"):
        runner_of("feater-open-tiny", tmp_path, **gone).train()
    gone = {"model.init_cfg": dict(type="Pretrained", checkpoint="gone.pth")}
    gone |= {"model.backbone.pretrained": "gone.safetensors", "load_from": "feater://feater-open"}
    tuned = runner_of("feater-open", tmp_path, **gone).train().cpu().state_dict()
    packaged = read_checkpoint(zoo.find_model("feater-open").weights)["state_dict"]
    assert_close(tuned["neck.pos_embed"], packaged["neck.pos_embed"].float(), atol=1e-3, rtol=0)


def test_the_larger_recipe_starts_from_the_packaged_weights_even_with_resume(tmp_path):
    (config,) = ROOT.glob("configs/feater/feater-open*60k*.py")
    options = {"resume": True, "train_dataloader.dataset.datasets.0.indices": 2}
    config = Config.fromfile(config)
    config.merge_from_dict(options | {"work_dir": str(tmp_path), "visualizer.name": str(tmp_path)})
    config.train_dataloader.update(batch_size=2, num_workers=0)
    config.train_cfg.update(max_iters=1, val_begin=9)
    config.default_hooks.checkpoint = None
    tuned = Runner.from_cfg(config).train().cpu().state_dict()
    packaged = read_checkpoint(zoo.find_model("feater-open").weights)["state_dict"]
    assert_close(tuned, packaged, atol=1e-3, rtol=0, check_dtype=False)


def test_a_teacher_takes_its_own_backbones_lower_blocks_and_the_students_head():
    (config,) = ROOT.glob("configs/feater/feater-open-teacher*.py")
    config = Config.fromfile(config)
    config.model.init_cfg.checkpoint = "feater://feater-open"
    small = dict(pretrained="facebook/dinov2-small", width=384, depth=2, frozen_blocks=1)
    config.merge_from_dict({"model.backbone": small, "model.neck.in_channels": 384})
    with DefaultScope.overwrite_default_scope("mmpose"):
        teacher = MODELS.build(config.model)
    teacher.init_weights()
    state, packaged = teacher.state_dict(), read_checkpoint(zoo.find_model("feater-open").weights)
    dinov2 = load_file(hf_hub_download(small["pretrained"], "model.safetensors"))
    assert state["backbone.vit.blocks.1.mlp.fc1.bias"].equal(dinov2["encoder.layer.1.mlp.fc1.bias"])
    assert state["head.lifting.embed.bias"].equal(packaged["state_dict"]["head.lifting.embed.bias"])


def test_a_missing_annotation_file_is_one_message(tmp_path):
    output = tool(
        "test.py", config_of("feater-open"), "feater://feater-open", cwd=tmp_path, succeeds=False
    )
    assert "Traceback" not in output and "val.json" in output.splitlines()[-1]
