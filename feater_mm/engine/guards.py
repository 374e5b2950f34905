"""Hooks that stop a run which could only give a wrong result."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import torch
from mmengine.hooks import CheckpointHook, Hook
from mmengine.runner import Runner
from mmpose.registry import HOOKS

from feater_mm.datasets import AddPseudoLabels, MeshDataset
from feater_mm.engine.pseudo_labels import PseudoLabelHook
from feater_mm.engine.runner_parts import estimator_of
from feater_mm.errors import InputError
from feater_mm.models.heads.mesh_head import is_mesh_model
from feater_mm.models.losses import LABELS_NEEDED, MeshLoss

_MAX_BAD_STEPS = 10


@HOOKS.register_module()
class LabelCheckHook(Hook):
    """Logs what each source labels, and refuses the loss terms that no sample supervises."""

    def before_train(self, runner: Runner) -> None:
        head, dataset = estimator_of(runner).head, runner.train_dataloader.dataset
        total: Counter[str] = Counter()
        for source in getattr(dataset, "datasets", [dataset]):
            counts = _label_counts(source)
            listed = ", ".join(f"{count} with {kind}" for kind, count in counts.items())
            name = getattr(source, "ann_file", type(source).__name__)
            runner.logger.info(f"Labels of {name}: {len(source)} samples; {listed}")
            total.update(counts)
            has_body = isinstance(source, MeshDataset) and counts.get("body")
            uses_body_labels = has_body and is_mesh_model(estimator_of(runner))
            if uses_body_labels and source.table.body_kind != head.mesh.body.kind:
                raise InputError(
                    f"{source.ann_file}: its parameters are for the {source.table.body_kind.name} "
                    f"body, but the model's is {head.mesh.body.kind.name}."
                )
        if any(isinstance(hook, PseudoLabelHook) for hook in runner.hooks):
            total.update(LABELS_NEEDED.values())
        if isinstance(loss := getattr(head, "loss_module", None), MeshLoss):
            terms = {**loss.active_weights(late=False), **loss.active_weights(late=True)}
            runner.logger.info(f"Loss terms: {', '.join(terms)}")
            _require_labels(terms, total)


def _label_counts(source: Any) -> dict[str, int]:
    if isinstance(source, MeshDataset):
        return source.label_counts()
    steps = getattr(getattr(source, "pipeline", None), "transforms", ())
    stored = sum(len(step.rows) for step in steps if isinstance(step, AddPseudoLabels))
    return {"2D": len(source)} | dict.fromkeys(("3D", "body", "twist") if stored else (), stored)


def _require_labels(terms: Iterable[str], counts: Counter[str]) -> None:
    lacking = {
        term: kind for term in terms if (kind := LABELS_NEEDED.get(term)) and not counts[kind]
    }
    if lacking:
        needs = ", ".join(f"'{term}' needs {kind} labels" for term, kind in lacking.items())
        options = " ".join(f"model.head.loss.weights.{term}=0" for term in lacking)
        raise InputError(
            f"No sample can teach some loss terms: {needs}. Add such a dataset, or switch them "
            f"off with --cfg-options {options}"
        )


@HOOKS.register_module()
class FiniteCheckpointHook(CheckpointHook):
    """A ``CheckpointHook`` that stops a diverged run before it writes or removes anything."""

    _bad_steps = 0

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        # A loss scaler skips a step whose loss overflows, and the weights are then still good.
        if torch.as_tensor(outputs["loss"]).isfinite().all():
            self._bad_steps = 0
        else:
            self._bad_steps += 1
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
