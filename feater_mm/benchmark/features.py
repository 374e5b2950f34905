"""Each feature through each interface, on a small and a large input, with default options.

The pictures are made from one photo. Training and testing need feater-open's data.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from huggingface_hub import constants
from PIL import Image

from feater_mm import zoo
from feater_mm.benchmark.subjects import write_video
from feater_mm.benchmark.timing import Row, seconds
from feater_mm.inference.inferencer import Inferencer
from feater_mm.inference.sample import SAMPLE_BOX, SAMPLE_PHOTO
from feater_mm.media.images import read_image
from feater_mm.outputs import KINDS
from feater_mm.outputs.reading import load_clip
from feater_mm.outputs.saving import save_clip
from feater_mm.structures.clip import Clip

Work = Callable[[], object]
Feature = tuple[str, str, Work, Work | None]  # its name, its two inputs, and the work on each
PHOTOS = "0.1 MP, 1 person; 24 MP, 8 people"
CLIPS = "2 s of 360p, 1 person; 4 s of 4K, 3 people"


def group(columns: int, rows: int, height: int) -> np.ndarray:
    tiled = np.tile(read_image(SAMPLE_PHOTO), (rows, columns, 1))
    return cv2.resize(tiled, None, fx=height / len(tiled), fy=height / len(tiled))


def make_inputs(folder: Path) -> None:
    Image.fromarray(group(1, 1, 360)).save(folder / "small.jpg")
    Image.fromarray(group(4, 2, 3464)).save(folder / "large.jpg", quality=92)
    for name, people, height, count in (("small", 1, 360, 60), ("large", 3, 2160, 120)):
        picture, width = group(people, 1, height // 2), height * 16 // 9
        rest = height - len(picture), width - picture.shape[1]
        padded = np.pad(picture, ((rest[0], 0), (rest[1], rest[1]), (0, 0)), constant_values=128)
        starts = np.linspace(0, rest[1], count, dtype=int)
        write_video(folder / f"{name}.mp4", (padded[:, x : x + width] for x in starts))
    for count in (4, 40):
        (folder / str(count)).mkdir()
        for index in range(count):
            Image.fromarray(group(2, 1, 600 + index)).save(folder / f"{count}/{index}.jpg")


def run(*command: object, **environment: str) -> Work:
    words, variables = [str(part) for part in command], {**os.environ, **environment}
    return lambda: subprocess.run(words, env=variables, check=True, stdout=subprocess.DEVNULL)


def command_line(folder: Path) -> Iterator[Feature]:
    feater = partial(run, Path(sys.executable).with_name("feater"), XDG_CACHE_HOME=str(folder))

    def infer(name: str, *options: str) -> Work:
        return feater("infer", folder / name, "--out", folder / "out", *options)

    yield "`--help`; `models`", "", feater("--help"), feater("models")
    yield "`infer`, the first time", "0.1 MP, 1 person", infer("small.jpg"), None
    yield "`infer` a photo", PHOTOS, infer("small.jpg"), infer("large.jpg")
    yield "`infer` a folder", "4; 40 photos of 2 people", infer("4"), infer("40")
    yield "`infer` a video", CLIPS, infer("small.mp4"), infer("large.mp4")
    yield "`export`", "", feater("export", "--out", folder / "model.onnx"), None


def python(folder: Path) -> Iterator[Feature]:
    inferencer = Inferencer()
    photos = [partial(inferencer, folder / f"{name}.jpg") for name in ("small", "large")]
    boxes = [
        partial(inferencer, SAMPLE_PHOTO, np.tile(SAMPLE_BOX, (count, 1))) for count in (1, 200)
    ]
    for warm_up in (*photos, boxes[0]):
        warm_up()
    yield "`Inferencer()`", "", Inferencer, None
    yield "A photo", PHOTOS, photos[0], photos[1]
    yield "Given boxes", "1; 200", boxes[0], boxes[1]

    clips: dict[str, Clip] = {}

    def track(name: str) -> None:
        clips[name] = inferencer.clip(folder / f"{name}.mp4")

    def save(kind: str, name: str) -> None:
        save_clip(clips[name], folder / "saved" / name, [kind], folder / f"{name}.mp4")

    def view(name: str) -> None:
        load_clip(folder / f"saved/{name}.json")

    yield "A video", CLIPS, partial(track, "small"), partial(track, "large")
    for kind in KINDS:
        yield f"Saving its `{kind}`", "", partial(save, kind, "small"), partial(save, kind, "large")
    yield "Loading its `json`", "", partial(view, "small"), partial(view, "large")


def train_and_test(folder: Path) -> Iterator[Feature]:
    config, tools = zoo.find_model("feater-open").config, zoo.ROOT / "tools"
    quiet = "--work-dir", folder / "work", "--cfg-options", "default_hooks.logger.interval=1000"

    def train(steps: int) -> Work:
        options = "load_from=feater://feater-open", f"train_cfg.max_iters={steps}"
        launcher = "bash", tools / "dist_train.sh", config, 2, "--no-validate"
        return run(*launcher, *quiet, *options, PYTHON=sys.executable)

    def test(count: int) -> Work:
        script = sys.executable, tools / "test.py", config, "feater://feater-open"
        return run(*script, *quiet, f"test_dataloader.dataset.indices={count}")

    def render(count: int) -> Work:
        out = folder / f"synthetic{count}"
        return run(sys.executable, tools / "make_synthetic.py", out, "--count", count)

    yield "`dist_train.sh`, two ranks", "80; 800 samples", train(2), train(20)
    yield "`test.py`, with flip test", "16; 400 people", test(16), test(400)
    yield "`make_synthetic.py`", "20; 600 people", render(20), render(600)


def features(interface: str, folder: Path) -> list[Row]:
    """The seconds that each feature of ``"commands"``, ``"python"`` or ``"tools"`` takes."""
    os.environ["HF_HOME"] = constants.HF_HOME  # The downloads stay where they are.
    folder /= interface
    folder.mkdir()
    make_inputs(folder)
    listed = {"commands": command_line, "python": python, "tools": train_and_test}[interface]
    return [
        {
            "feature": feature,
            "small; large": inputs,
            "small_s": seconds(small),
            "large_s": large and seconds(large),
        }
        for feature, inputs, small, large in listed(folder)
    ]
