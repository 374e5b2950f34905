"""Hooks that stop a run which could only give a wrong result."""

from collections import Counter
from typing import Any

import torch
from mmengine.hooks import CheckpointHook, Hook
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner
from mmpose.registry import HOOKS

from feater_mm.datasets import MeshDataset
from feater_mm.errors import InputError
from feater_mm.models.losses import LABELS_NEEDED
from feater_mm.weights.files import state_dict_of
from feater_mm.weights.fit import check_fit


def _estimator(runner: Runner) -> Any:
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


@HOOKS.register_module()
class WeightsFitHook(Hook):
    """Refuses a checkpoint that has more, or other, parts than the model."""

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        check_fit(_estimator(runner), state_dict_of(checkpoint))


@HOOKS.register_module()
class LabelCheckHook(Hook):
    """Logs what each source labels, and refuses a loss term that no sample could teach."""

    def before_train(self, runner: Runner) -> None:
        head, dataset = _estimator(runner).head, runner.train_dataloader.dataset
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
        for term in getattr(head.loss_module, "late_weights", ()):
            if term in LABELS_NEEDED and not total[LABELS_NEEDED[term]]:
                raise InputError(
                    f"The loss term '{term}' needs {LABELS_NEEDED[term]} labels, and no sample "
                    "has them. Add such a dataset, or remove the term from model.head.loss."
                )


@HOOKS.register_module()
class FiniteCheckpointHook(CheckpointHook):
    """A ``CheckpointHook`` that stops a diverged run before it writes or removes anything."""

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        # A loss scaler skips such a step, and the weights are then still good.
        if outputs and not torch.as_tensor(outputs["loss"]).isfinite().all():
            self._require_finite(runner)
        super().after_train_iter(runner, batch_idx, data_batch, outputs)

    def _save_checkpoint(self, runner: Runner) -> None:
        self._require_finite(runner)
        super()._save_checkpoint(runner)

    @staticmethod
    def _require_finite(runner: Runner) -> None:
        for name, value in _estimator(runner).state_dict().items():
            if not value.isfinite().all():
                raise InputError(
                    f"Training diverged: {name} is not finite at step {runner.iter + 1}. The "
                    f"checkpoints in {runner.work_dir} are untouched."
                )
