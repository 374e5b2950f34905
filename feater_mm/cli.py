"""The ``feater`` command. Arguments only: each action imports what it needs when it runs."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from feater_mm import __version__, zoo
from feater_mm.errors import InputError, exit_on_input_error

_OUTPUTS = ("overlay", "json")
_MODEL_OPTIONS = (
    *("model", "weights", "body", "backend", "precision", "device", "focal", "flip_test"),
    *("detector", "detector_weights", "detector_threshold"),
)


def _infer(args: argparse.Namespace) -> None:
    from feater_mm.inference.jobs import plan

    jobs = plan(args.inputs, args.out, args.save)  # Mistakes here show before the slow imports.

    from feater_mm.inference import results
    from feater_mm.inference.images import read_image
    from feater_mm.inference.inferencer import Inferencer

    inferencer = Inferencer(**{name: getattr(args, name) for name in _MODEL_OPTIONS})
    failed = False
    for source, outputs in jobs:
        try:
            image = read_image(source)
        except InputError as error:
            print(f"error: {error}", file=sys.stderr)
            failed = True
            continue
        people = inferencer(image)
        if "json" in outputs:
            results.write_json(outputs["json"], people, inferencer)
        if "overlay" in outputs:
            results.write_overlay(outputs["overlay"], image, people, inferencer)
        count = f"{len(people)} {'person' if len(people) == 1 else 'people'}"
        print(f"{source}: {count} -> {', '.join(map(str, outputs.values()))}", flush=True)
    if failed:
        raise SystemExit(1)


def _convert(args: argparse.Namespace) -> None:
    from feater_mm.convert import convert

    convert(args.checkpoint, args.out)
    print(f"Wrote {args.out}: the --weights for --model feater-released, with SMPL as --body.")


def _models(args: argparse.Namespace) -> None:
    models = zoo.list_models()
    if args.json:
        rows = [
            {"name": m.name, "config": str(m.config), "params": m.params, "macs": m.macs}
            for m in models
        ]
        print(json.dumps(rows, indent=2))
        return
    width = max(len(model.name) for model in models)
    print(f"{'name':{width}}  parameters  multiply-adds  weights")
    for name, _, params, macs, weights, _ in models:
        origin = (
            "included" if weights else "feater convert" if name == "feater-released" else "train it"
        )
        print(
            f"{name:{width}}  {(params or 0) / 1e6:8.1f} M  {(macs or 0) / 1e9:11.1f} G  {origin}"
        )


def _output_kinds(text: str) -> list[str]:
    kinds = [kind.strip() for kind in text.split(",")]
    if not set(kinds) <= set(_OUTPUTS):
        raise argparse.ArgumentTypeError(f"choose among {','.join(_OUTPUTS)}")
    return kinds


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "feater", description="2D pose, 3D pose and body mesh from photos."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    infer = commands.add_parser("infer", help="find the people in pictures")
    infer.set_defaults(run=_infer)
    add = infer.add_argument
    add("inputs", nargs="+", type=Path, metavar="INPUT", help="pictures, or folders of them")
    add("--out", required=True, type=Path, metavar="DIR", help="the folder for the results")
    add("--save", type=_output_kinds, default="overlay,json", help="default: %(default)s")
    add("--model", default="feater-open", metavar="NAME|CONFIG", help="default: %(default)s")
    add("--weights", metavar="FILE", help="the model's checkpoint")
    add("--body", metavar="open|FILE|FOLDER", help="default: the config's")
    add("--detector", default="detr", metavar="NAME|CONFIG|none", help="default: %(default)s")
    add("--detector-weights", metavar="FILE", help="the detector's checkpoint")
    add("--detector-threshold", type=float, metavar="SCORE", help="default: 0.9 for DETR, else 0.4")
    add("--focal", type=float, metavar="PIXELS", help="default: 1.5 times the picture's diagonal")
    add("--flip-test", action="store_true", help="average with the mirrored crop")
    add("--device", metavar="D", help="default: cuda if there is one, else cpu")
    add("--backend", choices=["auto", "torch"], default="auto")
    add("--precision", choices=["auto", "full"], default="auto")

    convert = commands.add_parser(
        "convert", help="make feater-released from the authors' checkpoint"
    )
    convert.set_defaults(run=_convert)
    convert.add_argument("checkpoint", type=Path, metavar="RELEASED_CHECKPOINT")
    convert.add_argument("--out", required=True, type=Path, metavar="FILE")

    models = commands.add_parser("models", help="list the models")
    models.set_defaults(run=_models)
    models.add_argument("--json", action="store_true")
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    """Run one command."""
    args = _parser().parse_args(argv)
    with exit_on_input_error():
        args.run(args)
