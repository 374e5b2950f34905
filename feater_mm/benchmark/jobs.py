"""Whole jobs as users run them, with default options."""

import itertools
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch

from feater_mm.benchmark.features import run
from feater_mm.benchmark.subjects import alone, panned_photo
from feater_mm.benchmark.timing import Row, against_unit, unit_work
from feater_mm.errors import InputError
from feater_mm.inference.boxes import CocoBoxes
from feater_mm.inference.inferencer import Inferencer
from feater_mm.inference.sample import SAMPLE_BOX, SAMPLE_PHOTO
from feater_mm.media.images import read_image
from feater_mm.outputs.saving import save_clip
from feater_mm.utils.startup import keep_freed_memory

_PHOTOS = 24


def _photos(annotations: Sequence[str] | None) -> list[tuple[np.ndarray, list]]:
    """Pictures, each with one person's box."""
    if not annotations:
        wide = cv2.copyMakeBorder(read_image(SAMPLE_PHOTO), 0, 160, 0, 400, cv2.BORDER_REPLICATE)
        return [(wide, [SAMPLE_BOX])] * 3
    people = CocoBoxes(Path(annotations[0]))
    read = ((path, read_image(path)) for path in people.pictures_in(Path(annotations[1])))
    boxed = ((image, people.of(path, *image.shape[1::-1])[:1]) for path, image in read)
    if not (photos := list(itertools.islice((pair for pair in boxed if pair[1]), _PHOTOS))):
        raise InputError(f"{annotations[1]}: holds no picture with a person of {annotations[0]}.")
    return photos


def jobs(
    options: Row, video: Path | None, annotations: Sequence[str] | None, folder: Path, rounds: int
) -> list[Row]:
    """Each job's time over that of its unit, which is timed before and after each run."""
    keep_freed_memory()  # as the command does
    video, photos = video or panned_photo(folder), _photos(annotations)
    inferencer = Inferencer(**options)
    detector, unit = inferencer.detector, unit_work(1, inferencer.device)
    assert detector is not None

    def to_files(*kinds: str) -> int:
        clip = inferencer.clip(video)
        save_clip(clip, folder / "job", kinds, video)
        return len(clip.times)

    def row(job: str, work: Callable, count: int, unit: Callable = unit, name: str = "H") -> Row:
        repeats = 3 if name == "H" else 1
        times = against_unit(work, unit, count, rounds // 3 + 1, 1, repeats, warm_up=0)
        ratio = {"ratio": times["H"], "unit": name, "ms": times["ms"], "unit_ms": times["unit_ms"]}
        return {"model": Path(options["model"]).stem, "job": job, **ratio}

    flags = [word for name, value in options.items() if value for word in (f"--{name}", value)]
    feater = Path(sys.executable).with_name("feater")
    infer = run(feater, "infer", SAMPLE_PHOTO, "--out", folder / "out", *flags)
    posed, detected = (
        lambda: [inferencer(*p) for p in photos],
        lambda: [detector(p[0]) for p in photos],
    )
    crops = inferencer.estimator.sample_crops().contiguous().split(1) * 3
    network = torch.inference_mode()(alone(inferencer))
    frames, *_ = to_files("overlay"), posed(), detected(), infer(), unit()  # to warm up
    return [
        row("A video's frame, to overlay and JSON", partial(to_files, "overlay", "json"), frames),
        row("A video's frame, to JSON", partial(to_files, "json"), frames),
        row("A photo and its box, to a mesh", posed, len(photos)),
        row("A crop to a mesh", lambda: list(map(network, crops)), len(crops)),
        row("The detector on a photo", detected, len(photos)),
        row(
            "`feater infer` of a photo",
            infer,
            1,
            run(sys.executable, "-c", "import torch"),
            "import torch",
        ),
    ]
