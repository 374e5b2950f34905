"""The ``feater`` command. Arguments only: each action imports what it needs when it runs."""

import argparse
import json
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from feater_mm import __version__, zoo
from feater_mm.backends import ENGINES, PRECISIONS
from feater_mm.benchmark import DEFAULT_PARTS, PARTS
from feater_mm.compat import noise
from feater_mm.errors import InputError, exit_on_input_error
from feater_mm.outputs import KINDS
from feater_mm.utils.startup import keep_freed_memory, loading
from feater_mm.utils.tables import format_table

_MODEL_OPTIONS = (
    *("model", "weights", "body", "backend", "precision", "device", "focal", "flip_test"),
    *("detector", "detector_weights", "detector_threshold", "max_people"),
)
_CLIP_OPTIONS = ("save", "side_view", "start", "end", "rate")
_JOB_OPTIONS = (*_CLIP_OPTIONS, "smooth", "track_ids", "height", "in_place")


def _infer(args: argparse.Namespace) -> None:
    from feater_mm.cli.jobs import plan
    from feater_mm.inference.boxes import CocoBoxes

    # Mistakes here show before the slow imports.
    jobs, boxes = plan(args.inputs, args.out), args.boxes and CocoBoxes(args.boxes)
    if boxes and (video := next((job for job in jobs if job.is_video), None)):
        raise InputError(f"{video.name}: --boxes is for pictures, and this is a video.")

    with loading():
        from feater_mm.cli.infer import Options, run_jobs
        from feater_mm.inference.inferencer import Inferencer

    keep_freed_memory()
    inferencer = Inferencer(**{name: getattr(args, name) for name in _MODEL_OPTIONS})
    options = Options(boxes=boxes, **{name: getattr(args, name) for name in _JOB_OPTIONS})
    if not run_jobs(inferencer, jobs, options):
        raise SystemExit(1)


def _fuse(args: argparse.Namespace) -> None:
    from feater_mm.cli.jobs import check_out

    check_out(args.out)
    with loading():
        from feater_mm.fusion.calibration import cameras_for

        cameras = cameras_for(args.videos, args.cameras)  # Its mistakes show before a model loads.

        from feater_mm.cli.fuse import run_fusion
        from feater_mm.cli.infer import Options
        from feater_mm.inference.inferencer import Inferencer

    keep_freed_memory()
    inferencer = Inferencer(**{k: v for k, v in vars(args).items() if k in _MODEL_OPTIONS})
    options = Options(**{name: getattr(args, name) for name in _CLIP_OPTIONS})
    run_fusion(inferencer, args.videos, cameras, args.out, options)


def _save(args: argparse.Namespace) -> None:
    from feater_mm.outputs.reading import load_clip
    from feater_mm.outputs.saving import save_clip

    clip, stem = load_clip(args.result, args.body), args.out / args.result.stem
    written = save_clip(clip, stem, args.save, args.source, args.side_view)
    print(f"{args.result} -> {', '.join(map(str, written)) or 'no file'}")


def _view(args: argparse.Namespace) -> None:
    from feater_mm.cli.viewer import serve

    serve(args.result, args.body, args.port, args.source)


def _export(args: argparse.Namespace) -> None:
    from feater_mm.cli.export import export

    export(args.out, args.model, args.weights, args.body)


def _benchmark(args: argparse.Namespace) -> None:
    from feater_mm.benchmark.report import benchmark

    benchmark(args)


def _convert(args: argparse.Namespace) -> None:
    from feater_mm.cli.convert import convert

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
    table = [("name", "parameters (M)", "multiply-adds (G)", "COCO AP", "weights")]
    for model in models:
        origin = "feater convert" if model.name == "feater-released" else "train it"
        sizes = f"{(model.params or 0) / 1e6:.1f}", f"{(model.macs or 0) / 1e9:.1f}"
        accuracy = str((model.scores or {}).get("AP", ""))
        table.append((model.name, *sizes, accuracy, "included" if model.weights else origin))
    print(format_table(table))


def _output_kinds(text: str) -> list[str]:
    kinds = [kind.strip() for kind in text.split(",")]
    if not set(kinds) <= set(KINDS):
        raise argparse.ArgumentTypeError(f"choose among {','.join(KINDS)}")
    return list(dict.fromkeys(kinds))


def _numbers(text: str) -> list[int]:
    return [int(number) for number in text.split(",")]


def _add_model_options(command: argparse.ArgumentParser) -> Callable[..., object]:
    add = command.add_argument_group("model").add_argument
    add("--model", default="feater-open", metavar="NAME|CONFIG", help="default: %(default)s")
    add("--weights", metavar="FILE", help="the model's checkpoint")
    add("--body", metavar="open|FILE|FOLDER", help="default: the config's")
    return add


def _add_output_options(command: argparse.ArgumentParser, **save: Any) -> None:
    add = command.add_argument
    add("--out", required=True, type=Path, metavar="DIR", help="the folder for the results")
    add("--save", type=_output_kinds, metavar=",".join(KINDS), **save)
    add("--side-view", action="store_true", help="add one to the overlay")


def _add_result_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("result", type=Path, metavar="RESULT", help="a .json or .npz of `feater infer`")
    add("--body", default="open", metavar="open|FILE|FOLDER", help="the one that made it")


def _add_estimation_options(command: argparse.ArgumentParser) -> tuple[Callable[..., object], ...]:
    """Returns the functions that add more to the groups for people and for video."""
    _add_output_options(command, default="overlay,json", help="default: %(default)s")
    add: Callable[..., object]
    add = for_people = command.add_argument_group("people").add_argument
    add("--detector", default="detr", metavar="NAME|CONFIG|none", help="default: %(default)s")
    add("--detector-weights", metavar="FILE", help="the detector's checkpoint")
    add("--detector-threshold", type=float, metavar="SCORE", help="default: DETR 0.88, others 0.4")
    add("--max-people", type=int, metavar="N", help="only the N largest of those detected")
    add = for_video = command.add_argument_group("video").add_argument
    add("--start", type=float, default=0, metavar="SECONDS")
    add("--end", type=float, metavar="SECONDS")
    add("--rate", type=float, metavar="FPS", help="at which slow motion was filmed")
    add = _add_model_options(command)
    add("--flip-test", action="store_true", help="average with the mirrored crop")
    add("--device", metavar="D", help="default: cuda if there is one, else cpu")
    add("--backend", choices=["auto", *ENGINES], default="auto")
    add("--precision", choices=["auto", *PRECISIONS], default="auto")
    return for_people, for_video


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "feater", description="2D pose, 3D pose and body mesh from photos and video."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    infer = commands.add_parser("infer", help="find the people in pictures and videos")
    infer.set_defaults(run=_infer)
    add: Callable[..., object] = infer.add_argument
    add(
        "inputs",
        nargs="+",
        type=Path,
        metavar="INPUT",
        help="pictures, videos, folders, or webcam[:N]",
    )
    for_people, for_video = _add_estimation_options(infer)
    focal_help = "default: the one that the file states, or else 0.75 times its diagonal"
    add("--focal", type=float, metavar="PIXELS", help=focal_help)
    add = for_people
    add("--boxes", type=Path, metavar="COCO_JSON", help="use these in place of a detector")
    add("--height", type=float, metavar="METRES", help="the main person's, for true scale")
    add = for_video
    add("--track-ids", type=_numbers, metavar="0,2", help="keep only these tracks")
    add("--in-place", action="store_true", help="leave out the travel: for games and treadmills")
    add("--no-smooth", dest="smooth", action="store_false", help="keep each frame's own estimate")

    fuse = commands.add_parser("fuse", help="fit each person to several calibrated cameras")
    fuse.set_defaults(run=_fuse)
    add = fuse.add_argument
    add("videos", nargs="+", type=Path, metavar="VIDEO", help="one take; the first gives the times")
    cameras_help = "the calibration, as Anipose, Pose2Sim or FreeMoCap write it"
    add("--cameras", required=True, type=Path, metavar="FILE.toml", help=cameras_help)
    _add_estimation_options(fuse)

    save = commands.add_parser("save", help="write other outputs from a saved result")
    save.set_defaults(run=_save)
    _add_result_options(save)
    _add_output_options(save, required=True)
    save.add_argument("--source", type=Path, metavar="INPUT", help="its input, for an overlay")

    view = commands.add_parser("view", help="show a result in 3D, in a browser")
    view.set_defaults(run=_view)
    _add_result_options(view)
    view.add_argument("--source", type=Path, metavar="INPUT", help="default: its overlay")
    view.add_argument("--port", type=int, default=8080, help="on 127.0.0.1; default: %(default)s")

    export = commands.add_parser("export", help="write a model as one ONNX graph")
    export.set_defaults(run=_export)
    export.add_argument("--out", required=True, type=Path, metavar="FILE.onnx")
    _add_model_options(export)

    benchmark = commands.add_parser("benchmark", help="measure a model's size and speed")
    benchmark.set_defaults(run=_benchmark)
    add = benchmark.add_argument
    add("--json", type=Path, metavar="FILE", help="also write the figures there")
    add("--parts", nargs="+", choices=PARTS, default=DEFAULT_PARTS, help="default: the first three")
    add("--annotations", nargs=2, metavar=("FILE", "IMAGES"), help="for dataset, and for jobs")
    add("--input", type=Path, metavar="VIDEO", help="default: a panned photo")
    add("--rounds", type=int, default=9, help="timings per figure; default: %(default)s")
    add = _add_model_options(benchmark)
    add("--device", default="cpu", metavar="D")
    add("--backend", nargs="+", choices=ENGINES, default=ENGINES, help="default: all installed")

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


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"warning: {message}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> None:
    """Run one command."""
    args = _parser().parse_args(argv)
    with exit_on_input_error(), warnings.catch_warnings(), noise.silenced():
        warnings.showwarning = _show_warning
        args.run(args)
