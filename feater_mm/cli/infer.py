"""``feater infer``: run each job, and write its results."""

import sys
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from feater_mm.cli.jobs import Job
from feater_mm.errors import InputError
from feater_mm.inference.boxes import CocoBoxes
from feater_mm.inference.inferencer import Inferencer
from feater_mm.media.images import read_image
from feater_mm.media.video import seconds_of
from feater_mm.outputs.arrays import NpzWriter
from feater_mm.outputs.base import Scene, Writer, write_all
from feater_mm.outputs.bvh import BvhWriter
from feater_mm.outputs.glb import GlbWriter
from feater_mm.outputs.json_file import JsonWriter
from feater_mm.outputs.obj import ObjWriter
from feater_mm.outputs.overlay import OverlayWriter
from feater_mm.structures.person import Frame

WRITERS: dict[str, type[Writer]] = {
    "overlay": OverlayWriter,
    "json": JsonWriter,
    "npz": NpzWriter,
    "obj": ObjWriter,
    "glb": GlbWriter,
    "bvh": BvhWriter,
}
_NEED_A_MESH = ("obj", "glb", "bvh")


def run_jobs(
    inferencer: Inferencer,
    jobs: Sequence[Job],
    kinds: Collection[str],
    boxes: CocoBoxes | None = None,
    side_view: bool = False,
    **video_options: Any,
) -> bool:
    """Whether every input could be read. One that cannot is named, and the others go on."""
    asked = [kind for kind in kinds if kind in _NEED_A_MESH] + ["--side-view"] * side_view
    if asked and inferencer.body is None:
        raise InputError(f"{', '.join(asked)}: needs a mesh model, and this one is 2D.")
    if boxes is None:
        inferencer.detector  # noqa: B018  (Its faults are not any one input's.)
    names = inferencer.keypoint_names, inferencer.joint_names, inferencer.links
    succeeded = True
    for job in jobs:
        scene = Scene(*names, inferencer.body, job.is_video, side_view, job.mark)
        writers = [WRITERS[kind](job.stem, scene) for kind in kinds]
        frames = (
            _video(inferencer, job, **video_options)
            if job.is_video
            else _picture(inferencer, job, boxes)
        )
        try:
            count = write_all(frames, writers)
        except InputError as error:
            print(f"error: {error}", file=sys.stderr)
            succeeded = False
            continue
        written = dict.fromkeys(str(writer.written) for writer in writers if writer.written)
        people = f"{count} {'person' if count == 1 else 'people'}"
        print(f"{job.name}: {people} -> {', '.join(written) or 'no file'}", flush=True)
    return succeeded


def _picture(inferencer: Inferencer, job: Job, boxes: CocoBoxes | None) -> Iterator[Frame]:
    path = Path(job.name)
    image = read_image(path)
    try:
        people = inferencer(image, boxes.of(path, *image.shape[1::-1]) if boxes else None)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    yield Frame(0, 0.0, people, image)


def _video(
    inferencer: Inferencer, job: Job, start: float = 0, end: float | None = None, **options: Any
) -> Iterator[Frame]:
    frames = inferencer.video(job.source, start, end, **options)
    ends = [end, seconds_of(job.source) if isinstance(job.source, Path) else None]
    total = max(min(filter(None, ends), default=0) - start, 0) or None
    layout = (
        "{l_bar}{bar}| {n:.1f}/{total:.1f} s [{elapsed}<{remaining}]"
        if total
        else "{desc}: {n:.1f} s"
    )
    with tqdm(desc=job.stem.name, total=total, bar_format=layout, leave=False, disable=None) as bar:
        for frame in frames:
            yield frame
            bar.update(min(frame.time - start, total or frame.time) - bar.n)
