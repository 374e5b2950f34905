"""What needs an NVIDIA GPU. FEATER_TEST_DEVICE=cpu tries the tests themselves without one."""

import json
import os

import numpy as np
import pytest
import torch

from feater_mm import Inferencer
from feater_mm.cli import main
from tests.photo import ASTRONAUT, BOX
from tests.runners import NO_VALIDATION, runner_of
from tests.workspace import as_arguments, config_of, offline, tool

DEVICE = os.environ.get("FEATER_TEST_DEVICE", "cuda")
pytestmark = pytest.mark.skipif(
    DEVICE == "cuda" and not torch.cuda.is_available(), reason="needs a CUDA device"
)
ONE_OF_EACH_HEAD = ["feater-coco", "feater-released", "feater-open", "dcgnet", "dcgnet-open"]


def mean_distance(first, second):
    """Between two people's vertices, about the pelvis, in metres."""
    a, b = (person.vertices_cam - person.joints_cam[0] for person in (first, second))
    return np.linalg.norm(a - b, axis=1).mean()


def estimate(device, precision, **model):
    inferencer = Inferencer(**model, backend="torch", precision=precision, device=device)
    return inferencer(ASTRONAUT, [BOX, BOX])[1]


@pytest.mark.parametrize("name", ["feater-open", "feater-released"])
def test_full_precision_gives_the_cpus_mesh(name, released_weights, smpl):
    own = dict(weights=released_weights, body=smpl) if name == "feater-released" else {}
    people = (estimate(device, "full", model=name, **own) for device in ("cpu", DEVICE))
    assert mean_distance(*people) < 2e-4  # TF32 has a thousand times float32's rounding.


def test_reduced_precision_stays_near():
    assert mean_distance(estimate("cpu", "full"), estimate(DEVICE, "reduced")) < 0.02


@pytest.mark.parametrize("wrapper", ["OptimWrapper", "Bfloat16OptimWrapper", "AmpOptimWrapper"])
@pytest.mark.parametrize("name", ONE_OF_EACH_HEAD)
def test_each_head_trains_a_step_in_each_precision(name, wrapper, workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(workspace)
    options = NO_VALIDATION | {"optim_wrapper.type": wrapper}
    if wrapper == "AmpOptimWrapper":
        if DEVICE != "cuda":
            pytest.skip("MMEngine has float16 on GPUs only")
        options["optim_wrapper.loss_scale"] = 1.0  # The default overflows at first, by design.
    runner = runner_of(name, tmp_path, **options)
    parameters = list(runner.train().parameters())
    assert {parameter.device.type for parameter in parameters} == {DEVICE}
    assert all(parameter.isfinite().all() for parameter in parameters)
    assert 0 < runner.message_hub.get_scalar("train/loss").current() < float("inf")
    moments = runner.optim_wrapper.optimizer.state.values()
    assert any(moment["exp_avg"].any() for moment in moments)


def test_a_cuda_graph_trains_as_eager_steps_do(workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(workspace)
    # The two would draw other random numbers, and Adam would magnify their rounding.
    monkeypatch.setattr("feater_mm.models.heads.prior_lifting._disturbed", lambda steps: steps)
    monkeypatch.setattr("torch.nn.Dropout.forward", lambda self, values: values)
    options = NO_VALIDATION | {
        "model.head.reconstruction.mask_ratio": 0,
        "train_dataloader.batch_size": 4,
        "optim_wrapper.type": "OptimWrapper",
        "optim_wrapper.optimizer": dict(_delete_=True, type="SGD", lr=0.02, weight_decay=0),
        "param_scheduler": None,
    }

    def trained(steps, graph):
        loop = dict(_delete_=True, type="StackedIterLoop", max_iters=steps, cuda_graph=graph)
        runner = runner_of(
            "feater-open-tiny", tmp_path / f"{steps}{graph}", **options, train_cfg=loop
        )
        return torch.nn.utils.parameters_to_vector(runner.train().parameters()).detach()

    once, eager, graphed = trained(1, False), trained(3, False), trained(3, True)
    assert (graphed - eager).norm() < 0.3 * (eager - once).norm()


def test_two_ranks_share_one_gpu(workspace, tmp_path):
    options = as_arguments(offline("feater-open") | {"train_cfg.max_iters": 2})
    arguments = config_of("feater-open"), 2, "--work-dir", tmp_path, *options
    first = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    log = tool("dist_train.sh", *arguments, cwd=workspace, CUDA_VISIBLE_DEVICES=first)
    assert "Iter(val)" in log and (tmp_path / "iter_2.pth").exists()


def test_the_benchmark_runs(tmp_path):
    options = "--device", DEVICE, "--backend", "torch", "--rounds", "1"
    main(["benchmark", *options, "--json", str(tmp_path / "speed.json")])
    parts = json.loads((tmp_path / "speed.json").read_text())["parts"]
    assert parts["model"] and parts["pipeline"] and parts["training"]
