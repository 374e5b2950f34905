"""Random state that follows from the step, so that a checkpoint need not hold any."""

from typing import Any

import numpy as np
import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmpose.registry import HOOKS


@HOOKS.register_module()
class StepSeedHook(Hook):
    """Seeds dropout and masking. ``MixtureSampler`` does the same for augmentation."""

    def before_train(self, runner: Runner) -> None:
        # Resuming restores the run's seed after the sampler was built.
        runner.train_dataloader.sampler.seed = runner.seed

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        seeds = np.random.SeedSequence([runner.seed, runner.rank, runner.iter])
        torch.manual_seed(int(seeds.generate_state(1)[0]))
