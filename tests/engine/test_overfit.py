"""The HRNet models, at full size and from random weights, can learn eight samples by heart."""

import numpy as np
import pytest
import torch
from mmengine import Config
from mmengine.evaluator import BaseMetric
from mmengine.hooks import Hook
from mmengine.runner import Runner

from tests.workspace import config_of, offline

pytestmark = pytest.mark.slow


class WorstKeypoint(BaseMetric):
    """The largest error, in pixels of the network's crop."""

    default_prefix = "worst"

    def process(self, data_batch, data_samples):
        for sample in data_samples:
            true, found = sample["gt_instances"], sample["pred_instances"]
            points = found["points_img"][:, :29] if "points_img" in found else found["keypoints"]
            errors = np.linalg.norm(points - true["keypoints"][:, : points.shape[1]], axis=-1)
            labelled = true["keypoints_visible"][:, : points.shape[1]] > 0
            self.results.append(
                errors[labelled].max() * sample["input_size"][0] / sample["input_scale"][0]
            )

    def compute_metrics(self, results):
        return {"pixels": max(results)}


class StopWithin(Hook):
    def __init__(self, limits):
        self.limits, self.reached = limits, False

    def after_val_epoch(self, runner, metrics=None):
        self.reached = all(metrics[name] <= limit for name, limit in self.limits.items())
        runner.train_loop.stop_training = self.reached


@pytest.mark.parametrize("name", ["feater-coco", "feater-mesh"])
def test_eight_samples_are_learned(name, workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(workspace)
    config = Config.fromfile(config_of(name))
    config.merge_from_dict(
        offline(name) | {"work_dir": str(tmp_path), "train_dataloader.batch_size": 8}
    )
    config.model.test_cfg.flip_test = False
    # Augmentation, masking and dropout exist to prevent exactly this, so they are off.
    config.model.neck.drop_path = 0.0
    if name == "feater-mesh":
        head = config.model.head
        head.reconstruction.mask_ratio = head.reconstruction.blocks.drop_path = 0.0
        head.lifting.dropout = 0.0
    training = config.train_dataloader.dataset
    source = {**training.datasets[0], "indices": 8, "pipeline": []}
    *crop, pack = config.val_dataloader.dataset.pipeline
    crop[1].padding = 1.4  # Human3.6M's crop ends at the fingertips, past the last heatmap cell.
    training.update(datasets=[source], ratios=[1], pipeline=[*crop, training.pipeline[-2], pack])
    config.val_dataloader.dataset = {**source, "pipeline": [*crop, pack]}

    limits = {"worst/pixels": 4} | ({"hybrik/h36m/MPJPE": 25} if name == "feater-mesh" else {})
    config.val_evaluator = [config.val_evaluator] if name == "feater-mesh" else []
    config.default_hooks.update(
        checkpoint=None, logger=dict(type="LoggerHook", interval=25, log_metric_by_epoch=False)
    )
    config.log_processor.by_epoch = False

    stop, weights = StopWithin(limits), None
    # The second, gentler run settles the last joint or two.
    for steps, rate in ((350, 1.5e-3), (100, 3e-4)):
        config.train_cfg = dict(type="ResumableIterLoop", max_iters=steps, val_interval=25)
        config.optim_wrapper = dict(
            type="Bfloat16OptimWrapper",
            optimizer=dict(type="Adam", lr=rate, betas=(0.9, 0.95)),
            # A soft-argmax is exact only once its logits have grown large.
            paramwise_cfg=dict(custom_keys={"lifting.to_volumes": dict(lr_mult=4)}),
        )
        config.param_scheduler = [
            dict(type="LinearLR", start_factor=0.1, end=10, by_epoch=False),
            dict(type="CosineAnnealingLR", end=steps, by_epoch=False),
        ]
        config.load_from = weights
        runner = Runner.from_cfg(config)
        runner.val_loop.evaluator.metrics.append(WorstKeypoint())
        runner.register_hook(stop)
        runner.train()
        if stop.reached:
            break
        weights = str(tmp_path / "first.pth")
        if name == "feater-mesh":  # The second run continues the first, and keeps its terms.
            config.model.head.loss.weights.update(config.model.head.loss.scratch_weights)
        torch.save(runner.model.state_dict(), weights)
    assert stop.reached
