"""Save a clip as any kinds of output."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

from feater_mm.errors import InputError
from feater_mm.media.replay import replay
from feater_mm.motion.floor import find_floor
from feater_mm.outputs import KINDS
from feater_mm.outputs.naming import mark_of, reserved
from feater_mm.outputs.target import Target, Writer
from feater_mm.structures.clip import Clip, ModelInfo


def check_kinds(kinds: Collection[str], model: ModelInfo, side_view: bool = False) -> None:
    """Refuse what this model's results cannot be saved as."""
    if unknown := [kind for kind in kinds if kind not in KINDS]:
        raise InputError(f"{', '.join(unknown)}: expected any of {', '.join(KINDS)}.")
    asked = [kind for kind in kinds if KINDS[kind].needs_mesh] + ["--side-view"] * side_view
    if asked and model.body is None:
        raise InputError(f"{', '.join(asked)}: needs a mesh model, and this one is 2D.")


def write_kinds(clip: Clip, target: Target, kinds: Collection[str]) -> list[Path]:
    """The files and folders written. One kind's failure is raised once the others have run."""
    written, failures = [], []
    for kind in (kind for name, kind in KINDS.items() if name in kinds):
        write: Writer = import_module(f"feater_mm.outputs.{kind.module}").write
        try:
            paths = write(clip, target)
            written += paths if isinstance(paths, list) else [paths]
        except (OSError, InputError) as error:
            failures.append(error)
    if failures:
        raise failures[0]
    return list(dict.fromkeys(filter(None, written)))


def save_clip(
    clip: Clip,
    stem: str | Path,
    kinds: Collection[str] = ("json",),
    source: str | Path | None = None,
    side_view: bool = False,
) -> list[Path]:
    """Write a clip as ``feater infer`` would, and return the files and folders.

    Args:
        stem: The path without a suffix. It gains a number where other files are in the way.
        source: The picture or video that the clip was made from, which an overlay needs.
    """
    check_kinds(kinds, clip.model, side_view)
    if "overlay" in kinds and source is None:
        raise InputError("An overlay needs the picture or video too, as --source.")
    stem = Path(stem).expanduser()
    if clip.source == Clip.source:  # It was built by hand.
        clip = replace(clip, source=mark_of(stem))
    images = partial(replay, Path(source), clip) if source else None
    with reserved(stem, clip.source) as free:
        target = Target(free, images, side_view, Path(source) if source else None)
        return write_kinds(find_floor(clip), target, kinds)
