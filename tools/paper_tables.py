"""Test a list of models, and print the paper's tables with our figures beside the authors'."""

import argparse
from pathlib import Path
from typing import Any

from mmengine import DictAction
from mmengine.runner import Runner

from feater_mm import zoo
from feater_mm.errors import InputError, exit_on_input_error
from feater_mm.inference.loading import read_config

SIZES = ("Parameters (M)", "Multiply-adds (G)")
ERRORS = ("Human3.6M MPJPE", "Human3.6M PA-MPJPE", "3DPW MPJPE", "3DPW PA-MPJPE", "3DPW MPVE")
PRECISIONS = tuple(f"COCO {name}" for name in ("AP", "AP@0.5", "AP@0.75", "AP (M)", "AP (L)", "AR"))
ACTIONS = (
    "Directions",
    "Eating",
    "Phoning",
    "Photo",
    "Posing",
    "Purchases",
    "SittingDown",
    "WalkDog",
    "Smoking",
)
COLUMNS = {
    1: (*SIZES, *PRECISIONS),
    2: (*SIZES, *ERRORS),
    3: (*SIZES, *PRECISIONS),
    4: (*SIZES, *ERRORS),
    5: (*SIZES, "COCO AP", "COCO AR", "Human3.6M MPJPE", "3DPW MPVE"),
    7: (
        *(f"Human3.6M {action}/MPJPE" for action in ACTIONS),
        "Human3.6M MPJPE",
        "3DPW MPJPE",
        "3DPW MPVE",
    ),
}


def run_test(model: zoo.Model, checkpoint: str, work_dir: Path, options: dict) -> dict[str, float]:
    """A model's scores, under the names of the tables' columns."""
    config = read_config(model.config)
    config.merge_from_dict(
        {"load_from": checkpoint, "work_dir": str(work_dir / model.name), **options}
    )
    config.visualizer.name = model.name  # MMEngine reuses one of the same name, folder and all.
    scores = {}
    for name, value in Runner.from_cfg(config).test().items():
        if name.startswith("coco/"):
            scores["COCO " + name.removeprefix("coco/").replace(" .", "@0.")] = 100 * value
        for prefix, dataset in (("hybrik/h36m/", "Human3.6M "), ("hybrik/3dpw/", "3DPW ")):
            if name.startswith(prefix):
                scores[name.replace(prefix, dataset)] = value
    return scores


def table(
    title: str, columns: tuple[str, ...], models: list[zoo.Model], ours: dict[str, Any]
) -> str:
    """A Markdown table whose cells read "ours / the paper's"."""
    lines = [f"\n### {title}: ours / the paper's\n", f"| Model | {' | '.join(columns)} |"]
    lines.append("|---" * (len(columns) + 1) + "|")
    for model in models:
        sizes = (model.params or 0) / 1e6, (model.macs or 0) / 1e9
        measured = dict(zip(SIZES, sizes, strict=True)) | ours.get(model.name, {})
        cells = [
            " / ".join(
                f"{row[column]:.1f}" if column in row else "-"
                for row in (measured, model.paper or {})
            )
            for column in columns
        ]
        lines.append(f"| {model.name} | {' | '.join(cells)} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="NAME=CHECKPOINT", help="none: sizes only")
    parser.add_argument("--work-dir", type=Path, default="work_dirs/paper_tables")
    parser.add_argument("--cfg-options", nargs="+", action=DictAction, default={})
    args = parser.parse_args()

    jobs = []
    for pair in args.models:  # All are checked before the first long test.
        name, _, checkpoint = pair.partition("=")
        if not Path(checkpoint).is_file():
            raise InputError(f"{pair}: expected NAME=CHECKPOINT, with a checkpoint that exists.")
        jobs.append((zoo.find_model(name), checkpoint))
    ours = {
        model.name: run_test(model, path, args.work_dir, args.cfg_options) for model, path in jobs
    }

    models = zoo.list_models()
    for number, columns in COLUMNS.items():
        rows = [model for model in models if number in (model.paper or {}).get("Tables", ())]
        print(table(f"Table {number}", columns, rows, ours))
    if others := [model for model, _ in jobs if not model.paper]:
        print(table("Other models", (*SIZES, "COCO AP", *ERRORS), others, ours))


if __name__ == "__main__":
    with exit_on_input_error():
        main()
