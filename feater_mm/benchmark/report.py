"""Run the measurements, print them as tables, and write them as JSON."""

import argparse
import json
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any

from feater_mm.errors import InputError
from feater_mm.utils.atomic import atomic_write

FORMAT_VERSION = 1
_TITLES = {
    "model": "The model alone, per person",
    "pipeline": "The whole pipeline, per person and frame",
    "training": "A training step, per sample",
}


def _call(name: str, *arguments: Any) -> Any:
    return getattr(import_module("feater_mm.benchmark.subjects"), name)(*arguments)


def _apart(name: str, *arguments: Any) -> Any:
    """A new process has its own peak of memory, and no other backend's threads."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_call, name, *arguments).result()


def _table(rows: list[dict[str, Any]]) -> str:
    def cell(value: Any) -> str:
        return (
            f"{value:.{3 if value < 1 else 2 if value < 10 else 0}f}"
            if isinstance(value, float)
            else str(value)
        )

    lines = [list(rows[0]), *([cell(value) for value in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.rjust, line, widths)) for line in lines)


def benchmark(args: argparse.Namespace) -> None:
    """``args`` are the command line's."""
    if args.rounds < 1:
        raise InputError("--rounds must be at least 1.")
    if args.json and args.json.suffix.lower() != ".json":
        raise InputError(f"{args.json}: expected a name that ends in .json.")
    options = {name: getattr(args, name) for name in ("model", "weights", "body", "device")}
    with tempfile.TemporaryDirectory() as name:
        options, facts, variants = _apart("prepare", options, args.backend, Path(name))
        print(
            f"{facts['model']}, {facts['weights']} weights: "
            f"{facts['params'] / 1e6:.1f} M parameters, "
            f"{facts['macs'] / 1e9:.1f} G multiply-adds; "
            f"{facts['threads']} threads; auto is {facts['auto']}.\n"
            "H is one pass of MMPose's HRNet-W32 (unit_ms), alternated with the work.",
            flush=True,
        )
        calls = {
            "model": [("model_alone", options, *variant) for variant in variants],
            "pipeline": [("pipeline", options, args.input, Path(name))],
            "training": [("training", options)],
        }
        parts = {}
        for part in args.parts:
            parts[part] = [row for call in calls[part] for row in _apart(*call, args.rounds)]
            if parts[part]:
                print(f"\n{_TITLES[part]}\n{_table(parts[part])}", flush=True)
    if args.json:
        with atomic_write(args.json) as file:
            file.write(
                json.dumps(
                    {"format_version": FORMAT_VERSION, **facts, "parts": parts}, indent=1
                ).encode()
            )
