"""Stacked batches, the loop that trains on them, and a teacher within it."""

import numpy as np
import pytest
import torch
from mmengine.hooks import Hook
from mmengine.optim import DefaultOptimWrapperConstructor
from mmpose.registry import OPTIMIZERS
from scipy import stats
from torch.testing import assert_close

from feater_mm.datasets import QuickBBoxTransform
from feater_mm.engine import MergedGroupsConstructor
from feater_mm.models.heads.mesh_head import targets_of
from tests.runners import NO_VALIDATION, runner_of


@pytest.fixture(autouse=True)
def in_workspace(workspace, monkeypatch):
    monkeypatch.chdir(workspace)


def tiny(folder, loop="StackedIterLoop", options=None, **settings):
    train_cfg = dict(_delete_=True, type=loop, max_iters=2, **settings)
    own = {"train_cfg": train_cfg, "train_dataloader.batch_size": 6}
    return runner_of("feater-open-tiny", folder, **NO_VALIDATION | own | (options or {}))


def test_a_stacked_batch_holds_what_mmposes_list_does(tmp_path):
    stacked = tiny(tmp_path / "a")
    last = len(stacked.cfg.train_dataloader.dataset.pipeline) - 1
    stock = {f"train_dataloader.dataset.pipeline.{last}.type": "PackPoseInputs"}
    listed = tiny(tmp_path / "b", options=stock)
    one, many = (next(iter(runner.train_dataloader)) for runner in (stacked, listed))
    assert (len(one["data_samples"]), len(many["data_samples"])) == (1, 6)
    assert_close(one["inputs"], torch.stack(many["inputs"]))
    assert_close(targets_of(one["data_samples"]), targets_of(many["data_samples"]))


def test_without_echoes_the_loop_trains_as_the_stock_step_does(tmp_path, monkeypatch):
    monkeypatch.setattr("mmengine.runner.runner.get_device", lambda: "cpu")  # which is exact
    ours, stock = (
        tiny(tmp_path / loop, loop).train().state_dict()
        for loop in ("StackedIterLoop", "ResumableIterLoop")
    )
    assert_close(ours, stock, atol=1e-6, rtol=0)


def test_each_echo_is_an_update_on_a_batch_that_was_loaded(tmp_path):
    runner, seen = tiny(tmp_path, echoes=2, cuda_graph=False), []
    runner.model.backbone.register_forward_pre_hook(lambda _, x: seen.append(float(x[0].sum())))
    runner.train()
    first, second = seen[0], seen[3]
    assert first != second and seen[:3] == [first] * 3 and set(seen[3:]) <= {first, second}
    states = runner.optim_wrapper.optimizer.state.values()
    assert {int(state["step"]) for state in states if "step" in state} == {6}


def test_the_teacher_gives_depth_to_photos_and_changes_no_true_label(tmp_path):
    batches = []

    class Record(Hook):
        def before_train_iter(self, runner, batch_idx, data_batch=None):
            batches.append(targets_of(data_batch["data_samples"]))

    options = {
        "custom_hooks": [dict(type="PseudoLabelHook", checkpoint="feater://feater-open")],
        "train_dataloader.batch_size": 6,
    }
    runner = runner_of("feater-open", tmp_path, **NO_VALIDATION | options)
    runner.register_hook(Record(), "HIGHEST")
    runner.register_hook(Record(), "LOWEST")
    runner.train()
    before, after = batches[:2]
    rendered, labelled = before.points_weights.any(1), before.uvd_weights[..., 0] > 0
    assert rendered.any() and not rendered.all()
    assert_close([part[rendered] for part in after], [part[rendered] for part in before])
    assert_close(after.uvd[labelled][:, :2], before.uvd[labelled][:, :2])
    assert (after.points_cam[~rendered][..., 2].std(1) > 0.02).all()


def test_stored_pseudo_labels_teach_depth_without_synthetic_people(tmp_path):
    runner = tiny(tmp_path, options={"train_dataloader.dataset.ratios": [1, 1, 1, 0]})
    runner.train()
    assert runner.message_hub.get_scalar("train/loss_joints").max() > 0


def test_merged_groups_give_each_parameter_the_same_settings(tmp_path):
    runner = runner_of("feater-open", tmp_path)
    config = dict(type="OptimWrapper", optimizer=runner.cfg.optim_wrapper.optimizer)
    merged, stock = (
        constructor(config, runner.cfg.optim_wrapper.paramwise_cfg)(runner.model).optimizer
        for constructor in (MergedGroupsConstructor, DefaultOptimWrapperConstructor)
    )

    def settings(optimizer):
        groups = optimizer.param_groups
        return {id(p): (g["lr"], g["weight_decay"]) for g in groups for p in g["params"]}

    assert settings(merged) == settings(stock)
    assert len(merged.param_groups) < 20 < len(stock.param_groups)


def test_muon_moves_a_matrix_about_equally_along_its_singular_directions_in_float32():
    layer = torch.nn.Linear(64, 32, bias=False)
    optimizer = OPTIMIZERS.build(dict(type="MuonAdamW", params=layer.parameters(), lr=1.0))
    layer.weight.data.zero_()
    layer.weight.grad = torch.randn(32, 64) * torch.logspace(0, -1.5, 32)[:, None]
    optimizer.step()
    strengths = torch.linalg.svdvals(layer.weight.detach())
    assert strengths.max() < 2 * strengths.min()
    assert len(layer.weight.unique()) > 2000  # Of these 2,048, bfloat16 would round many alike.


def test_the_quick_draw_is_scipys_truncated_normal():
    draws = QuickBBoxTransform._truncnorm(size=(20_000,))
    assert (
        np.abs(draws).max() <= 1 and stats.kstest(draws, stats.truncnorm(-1, 1).cdf).pvalue > 0.01
    )
