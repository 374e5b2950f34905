"""``feater infer``: run each job, and write its results."""

import sys
import threading
from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tqdm import tqdm

from feater_mm.cli.jobs import Job
from feater_mm.cli.signals import deferred_signals
from feater_mm.errors import InputError, is_out_of_memory
from feater_mm.inference.boxes import CocoBoxes
from feater_mm.inference.inferencer import Inferencer
from feater_mm.media.images import read_picture
from feater_mm.media.replay import replay
from feater_mm.media.video import seconds_of
from feater_mm.motion.steps import check_fit_options, check_rate, refine
from feater_mm.outputs.json_file import journalled
from feater_mm.outputs.naming import reserved
from feater_mm.outputs.overlay import drawn_live
from feater_mm.outputs.saving import check_kinds, write_kinds
from feater_mm.outputs.target import Target
from feater_mm.structures.clip import Clip
from feater_mm.structures.person import Frames
from feater_mm.structures.recorder import ClipRecorder, record


@dataclass(frozen=True)
class Options:
    """The command's options that are not ``Inferencer``'s."""

    save: Collection[str] = ("overlay", "json")
    side_view: bool = False
    boxes: CocoBoxes | None = None
    start: float = 0
    end: float | None = None
    smooth: bool = True
    track_ids: Collection[int] | None = None
    height: float | None = None
    in_place: bool = False
    rate: float | None = None


def run_jobs(inferencer: Inferencer, jobs: Sequence[Job], options: Options) -> bool:
    """Whether every input could be read. One that cannot is named, and the others go on."""
    check_kinds(options.save, inferencer.info, options.side_view)
    fitted = options.smooth and not any(isinstance(job.source, int) for job in jobs)
    check_fit_options(inferencer.info, fitted, options.height, options.in_place)
    check_rate(options.rate)
    if options.boxes is None:
        inferencer.detector  # noqa: B018  (Its faults are not any one input's.)
    planned, succeeded = {job.stem.name.casefold() for job in jobs}, True
    for job in jobs:
        with deferred_signals() as stop:
            try:
                with reserved(job.stem, job.mark, planned) as stem:
                    run = partial(_video, stop=stop) if job.is_video else _picture
                    clip, written = run(inferencer, job._replace(stem=stem), options)
            except Exception as error:
                if not isinstance(error, InputError) and not is_out_of_memory(error):
                    raise
                cause = str(error) if isinstance(error, InputError) else "ran out of memory."
                cause = cause.removeprefix(f"{job.name}: ")
                print(f"error: {job.name}: {cause}", file=sys.stderr)
                succeeded = False
                continue
            print(f"{job.name}: {summary(clip, written)}", flush=True)
    return succeeded


def summary(clip: Clip, written: Sequence[Path]) -> str:
    """How many people there are, and where they went."""
    people = f"{len(clip.tracks)} {'person' if len(clip.tracks) == 1 else 'people'}"
    return f"{people} -> {', '.join(map(str, written)) or 'no file'}"


def _picture(inferencer: Inferencer, job: Job, options: Options) -> tuple[Clip, list[Path]]:
    path = Path(job.name)
    frame = read_picture(path)
    boxes = options.boxes.of(path, *frame.size) if options.boxes else None
    frame = inferencer.estimate(frame, boxes, vertices=False)
    clip = record([frame], inferencer.info, is_video=False, source=job.mark)
    clip = refine(clip, height=options.height)
    target = Target(job.stem, lambda: [frame.image], options.side_view)
    return clip, write_kinds(clip, target, options.save)


def _video(
    inferencer: Inferencer, job: Job, options: Options, stop: threading.Event
) -> tuple[Clip, list[Path]]:
    """Estimate every frame, refine the whole clip, and write it. What was finished is kept."""
    # A webcam cannot be read twice, so it is smoothed and drawn as a stream.
    live, kinds, drawn = isinstance(job.source, int), set(options.save), []
    target = Target(job.stem, side_view=options.side_view)
    range_of_times = options.start, options.end
    track_ids = options.track_ids if live else None  # A file's ids are final only at its end.
    smooth = options.smooth and live
    frames = inferencer.video(job.source, *range_of_times, smooth, track_ids, vertices=live)
    if "json" in kinds:
        frames = journalled(frames, inferencer.info, job.mark, target)
    if live and "overlay" in kinds:
        frames = drawn_live(frames, inferencer.info, job.mark, target)
        kinds, drawn = kinds - {"overlay"}, [target.path("mp4")]

    recorder, complete = ClipRecorder(inferencer.info), False
    try:
        with closing(with_progress(frames, job.source, *range_of_times)) as shown:
            for frame in shown:
                recorder.add(frame)
                if stop.is_set():
                    break
            else:
                complete = True
    finally:
        if len(recorder):
            clip = recorder.finish(complete=complete, source=job.mark)
            fitting = options.height, options.in_place, options.track_ids, options.rate
            clip = refine(clip, options.smooth and not live, *fitting)
            images = partial(replay, Path(job.name), clip)
            written = write_kinds(clip, replace(target, images=images, sound=Path(job.name)), kinds)
    if not len(recorder):
        raise InputError("has no frame in that range.")
    return clip, written + drawn


def with_progress(frames: Frames, source: Path | int, start: float, end: float | None) -> Frames:
    """Pass on the frames of a range of a video, under a progress bar."""
    name, length = (source.stem, seconds_of(source)) if isinstance(source, Path) else ("webcam", 0)
    ends = [end, length]
    total = max(min(filter(None, ends), default=0) - start, 0) or None
    layout = "{l_bar}{bar}| {n:.1f}/{total:.1f} s [{elapsed}<{remaining}]"
    layout = layout if total else "{desc}: {n:.1f} s"
    with (
        closing(frames),
        tqdm(desc=name, total=total, bar_format=layout, leave=False, disable=None) as bar,
    ):
        for frame in frames:
            yield frame
            bar.update(min(frame.time - start, total or frame.time) - bar.n)
