"""Run the measurements, print them as tables, and write them as JSON."""

import argparse
import json
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from feater_mm import zoo
from feater_mm.benchmark import DEFAULT_PARTS, PARTS
from feater_mm.errors import InputError
from feater_mm.utils.atomic import atomic_write
from feater_mm.utils.tables import format_table

FORMAT_VERSION = 1


def _call(name: str, *arguments: Any) -> Any:
    return resolve_name(f"feater_mm.benchmark.{name}")(*arguments)


def _apart(name: str, *arguments: Any) -> Any:
    """A new process has its own peak of memory, and no other backend's threads."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_call, name, *arguments).result()


def _with_siblings(options: dict[str, Any]) -> list[dict[str, Any]]:
    """The options, and if they are the default model's, the same for each other one that ships."""
    shipped = [model.name for model in zoo.list_models() if model.weights]
    if options["weights"] or options["body"] or options["model"] != "feater-open":
        return [options]
    return [{**options, "model": name} for name in shipped]


def _summary(facts: dict[str, Any]) -> str:
    return (
        f"{facts['model']}, {facts['weights']} weights: {facts['params'] / 1e6:.1f} M parameters, "
        f"{facts['macs'] / 1e9:.1f} G multiply-adds; {facts['threads']} threads; "
        f"auto is {facts['auto']}.\n"
        "H is one pass of MMPose's HRNet-W32 (unit_ms), alternated with the work."
    )


def benchmark(args: argparse.Namespace) -> None:
    """``args`` are the command line's."""
    if args.rounds < 1:
        raise InputError("--rounds must be at least 1.")
    if args.json and args.json.suffix.lower() != ".json":
        raise InputError(f"{args.json}: expected a name that ends in .json.")
    if "dataset" in args.parts and not args.annotations:
        raise InputError("The part 'dataset' needs --annotations FILE IMAGES.")
    options = {name: getattr(args, name) for name in ("model", "weights", "body", "device")}
    facts, variants, parts = {}, [], {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if set(args.parts) & set(DEFAULT_PARTS):
            options, facts, variants = _apart("subjects:prepare", options, args.backend, folder)
            print(_summary(facts), flush=True)
        calls: dict[str, list[tuple]] = {
            "model": [("subjects:model_alone", options, *pair, args.rounds) for pair in variants],
            "pipeline": [("subjects:pipeline", options, args.input, folder, args.rounds)],
            "training": [("subjects:training", options, args.rounds)],
            "jobs": [
                ("jobs:jobs", own, args.input, args.annotations, folder, args.rounds)
                for own in _with_siblings(options)
            ],
            "dataset": [("dataset:dataset", *(args.annotations or ()), args.body)],
        }
        for part in args.parts:
            own = calls.get(part, [("features:features", part, folder)])
            if rows := [row for call in own for row in _apart(*call)]:
                table = format_table([rows[0], *(row.values() for row in rows)])
                print(f"\n{PARTS[part]}\n{table}", flush=True)
            parts[part] = rows
    if args.json:
        with atomic_write(args.json) as file:
            file.write(
                json.dumps(
                    {"format_version": FORMAT_VERSION, **facts, "parts": parts}, indent=1
                ).encode()
            )
