"""Hooks that stop a run which could only give a wrong result."""

from collections import Counter
from typing import Any

import torch
from mmengine.hooks import CheckpointHook, Hook
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner, find_latest_checkpoint
from mmpose.registry import HOOKS

from feater_mm.datasets import MeshDataset
from feater_mm.errors import InputError
from feater_mm.models.losses import LABELS_NEEDED
from feater_mm.weights.files import state_dict_of
from feater_mm.weights.fit import check_fit

_MAX_BAD_STEPS = 10


def estimator_of(runner: Runner) -> Any:
    """The model, without its wrapper for distributed runs."""
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


@HOOKS.register_module()
class WeightsFitHook(Hook):
    """Refuses a checkpoint that has more, or other, parts than the model.

    One that passes replaces every weight, so the pretrained ones are not asked for first.
    """

    def before_run(self, runner: Runner) -> None:
        resumes = runner.cfg.get("resume") and find_latest_checkpoint(runner.work_dir)
        if resumes or runner.cfg.get("load_from"):
            estimator = estimator_of(runner)
            estimator.init_cfg = None
            for part in estimator.children():
                part.is_init = True

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        check_fit(estimator_of(runner), state_dict_of(checkpoint))


@HOOKS.register_module()
class LabelCheckHook(Hook):
    """Logs what each source labels, and refuses a loss term that no sample could teach."""

    def before_train(self, runner: Runner) -> None:
        head, dataset = estimator_of(runner).head, runner.train_dataloader.dataset
        total: Counter[str] = Counter()
        for source in getattr(dataset, "datasets", [dataset]):
            counts = (
                source.label_counts() if isinstance(source, MeshDataset) else {"2D": len(source)}
            )
            listed = ", ".join(f"{count} with {kind}" for kind, count in counts.items())
            runner.logger.info(f"Labels of {source.ann_file}: {len(source)} samples; {listed}")
            total.update(counts)
            if (
                counts.get("body")
                and hasattr(head, "mesh")
                and source.table.body_kind != head.mesh.body.kind
            ):
                raise InputError(
                    f"{source.ann_file}: its parameters are for the {source.table.body_kind.name} "
                    f"body, but the model's is {head.mesh.body.kind.name}."
                )
        for term in sorted(getattr(head.loss_module, "terms", ())):
            if term in LABELS_NEEDED and not total[LABELS_NEEDED[term]]:
                raise InputError(
                    f"The loss term '{term}' needs {LABELS_NEEDED[term]} labels, and no sample "
                    "has them. Add such a dataset, or remove the term from model.head.loss."
                )


@HOOKS.register_module()
class FiniteCheckpointHook(CheckpointHook):
    """A ``CheckpointHook`` that stops a diverged run before it writes or removes anything."""

    _bad_steps = 0

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        # A loss scaler skips a step whose loss overflows, and the weights are then still good.
        self._bad_steps = (
            0 if torch.as_tensor(outputs["loss"]).isfinite().all() else self._bad_steps + 1
        )
        if self._bad_steps:
            self._require_finite(runner)
        super().after_train_iter(runner, batch_idx, data_batch, outputs)

    def _save_checkpoint(self, runner: Runner) -> None:
        self._require_finite(runner)
        super()._save_checkpoint(runner)

    def _require_finite(self, runner: Runner) -> None:
        state = estimator_of(runner).state_dict()
        broken = next((name for name, value in state.items() if not value.isfinite().all()), None)
        if broken or self._bad_steps >= _MAX_BAD_STEPS:
            raise InputError(
                f"Training diverged: {broken or 'the loss'} is not finite at step "
                f"{runner.iter + 1}. The checkpoints in {runner.work_dir} are untouched."
            )
