"""Compare the runs of configs/claims, with bootstrap intervals and a plot (docs/claims.md)."""

import argparse
import contextlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import torch
from mmengine import Config, init_default_scope
from mmengine.dataset import pseudo_collate
from mmengine.runner import load_checkpoint
from mmpose.registry import DATASETS, MODELS

from feater_mm import zoo
from feater_mm.benchmark.complexity import measure
from feater_mm.errors import InputError, exit_on_input_error
from feater_mm.evaluation import MeshMetric
from feater_mm.evaluation.keypoint_ap import KeypointAP, bootstrap_rows, coco_result

RESAMPLES, BATCH = 500, 16
AP, WHOLE, COVERED, VERTICES = "AP", "PA-MPJPE, mm", "PA-MPJPE, limb covered, mm", "MPVE, mm"


class Comparison(NamedTuple):
    """Runs, of which the first is the baseline, and what they are measured by."""

    title: str
    runs: tuple[str, ...]
    measures: tuple[str, ...]


COMPARISONS = [
    Comparison(
        "Transformer", ("no-transformer", "vanilla", "feater", "feater-mimetic"), (AP, WHOLE)
    ),
    Comparison(
        "Reconstruction", ("no-reconstruction", "feater", "reconstruction-2d"), (COVERED, WHOLE, AP)
    ),
    Comparison(
        "Graph network", ("dcgnet-first-mesh", "dcgnet", "dcgnet-fine-maps"), (VERTICES, WHOLE)
    ),
    Comparison("Adjacency", ("dcgnet-fixed-adjacency", "dcgnet"), (VERTICES, WHOLE)),
]


class Run:
    """A trained model. Each measure is its score, followed by the score in each resample."""

    def __init__(self, name: str, work_dirs: Path) -> None:
        self.config = Config.fromfile(zoo.ROOT / "configs" / "claims" / f"{name}.py")
        checkpoint = work_dirs / name / f"iter_{self.config.train_cfg.max_iters}.pth"
        if not checkpoint.is_file():  # The runs compare only at equal samples.
            raise InputError(f"{checkpoint}: expected a finished run of {self.config.filename}.")
        self.config.model.test_cfg.flip_test = False
        self.model = MODELS.build(self.config.model).eval()
        load_checkpoint(self.model, str(checkpoint), "cpu", logger="silent")
        self.errors = cache(self._errors)

    def __getitem__(self, measure: str) -> np.ndarray:
        if measure == AP:
            return self._keypoint_ap()
        key = "vertex_error_mm" if measure == VERTICES else "aligned_errors_mm"
        errors = np.array([np.mean(row[key]) for row in self.errors(measure == COVERED)])
        return errors[bootstrap_rows(len(errors), RESAMPLES)].mean(1)

    @torch.no_grad()
    def _predictions(self, dataset_config: dict) -> Iterator[Any]:
        with contextlib.redirect_stdout(None):  # COCO's reader would print into the tables.
            dataset = DATASETS.build(dataset_config)
        np.random.seed(0)  # Every model has the same limbs covered.
        for start in range(0, len(dataset), BATCH):
            samples = [dataset[i] for i in range(start, min(start + BATCH, len(dataset)))]
            yield from self.model.test_step(pseudo_collate(samples))

    def _keypoint_ap(self) -> np.ndarray:
        results = []
        for sample in self._predictions(self.config.test_dataloader.dataset):
            found = sample.pred_instances
            results.append(
                coco_result(sample.img_id, found.keypoints[0], found.keypoint_scores[0], 1)
            )
        return KeypointAP(self.config.test_evaluator.ann_file)(results, RESAMPLES)

    def _errors(self, covered: bool) -> list[dict]:
        load, *crop = self.config.test_dataloader.dataset.pipeline
        cover = [{"type": "CoverLimb", "scenery": self.config.scenery}] * covered
        people = {"data_root": "data/synthetic/val", "ann_file": "annotations.npz"}
        dataset = {"type": "MeshDataset", **people, "pipeline": [load, *cover, *crop]}
        metric = MeshMetric("limbs", "open")
        for sample in self._predictions(dataset):
            metric.process(None, [sample.to_dict()])
        return metric.results


def interval(scores: np.ndarray) -> tuple[float, float, float]:
    """The score, and the ends of its 95% interval."""
    return scores[0], *np.percentile(scores[1:], [2.5, 97.5])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work_dirs", type=Path, help="holds a folder for each config, of its name")
    parser.add_argument("--plot", type=Path, default="claims.png")
    args = parser.parse_args()

    init_default_scope("mmpose")
    run = cache(lambda name: Run(name, args.work_dirs))
    score = cache(lambda name, measure: run(name)[measure])
    figure, panels = plt.subplots(
        1, len(COMPARISONS), figsize=(13, 2.8), width_ratios=[len(c.runs) for c in COMPARISONS]
    )
    for panel, (title, names, measures) in zip(panels, COMPARISONS, strict=True):
        print(f"\n| {title} | Parameters, M | Multiply-adds, G | {' | '.join(measures)} |")
        print("|---" * (3 + len(measures)) + "|")
        for name in names:
            params, macs = measure(run(name).config)
            cells = [f"{score(name, m)[0]:.1f}" for m in measures]
            for column, m in enumerate(measures if name != names[0] else ()):
                change = interval(score(name, m) - score(names[0], m))
                cells[column] += " ({:+.1f}; {:+.1f} to {:+.1f})".format(*change)
            print(f"| `{name}` | {params / 1e6:.2f} | {macs / 1e9:.2f} | {' | '.join(cells)} |")

        base = score(names[0], measures[0])
        changes = np.array([interval(score(name, measures[0]) - base) for name in names])
        labels = [name.replace("-", "\n", 1) for name in names]
        panel.errorbar(
            labels,
            base[0] + changes[:, 0],
            np.abs(changes[:, 1:].T - changes[:, 0]),
            fmt="o",
            capsize=4,
        )
        panel.axhline(base[0], color="grey", linewidth=0.5)
        panel.set(title=title, ylabel=measures[0], xlim=(-0.5, len(names) - 0.5))
    figure.tight_layout()
    figure.savefig(args.plot, dpi=90)


if __name__ == "__main__":
    with exit_on_input_error():
        main()
