"""Write synthetic people as a dataset: ``images/*.jpg`` and ``annotations.npz``."""

import multiprocessing
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image
from tqdm import tqdm

from feater_mm.errors import InputError
from feater_mm.synthetic.scene import Labels, SceneRenderer

FORMAT_VERSION = 2

_job: tuple[SceneRenderer, Path]


def write_dataset(renderer: SceneRenderer, folder: Path, seeds: range, workers: int = 1) -> None:
    """Render one picture per seed. The result does not depend on the number of workers."""
    if (folder / "annotations.npz").exists():
        raise InputError(f"{folder} already holds a dataset. Remove it or choose another folder.")
    (folder / "images").mkdir(parents=True, exist_ok=True)
    with multiprocessing.get_context("spawn").Pool(workers, _start, (renderer, folder)) as pool:
        labels = list(tqdm(pool.imap(_render, seeds, 64), total=len(seeds), disable=None))
    columns = zip(Labels._fields, zip(*labels, strict=True), strict=True)
    arrays: dict = {name: np.array(column, np.float32) for name, column in columns}
    np.savez(
        folder / "annotations.npz",
        format_version=FORMAT_VERSION,
        body_kind=renderer.body.kind.name,
        image=[_image_name(seed) for seed in seeds],
        **arrays,
    )


def _image_name(seed: int) -> str:
    return f"images/{seed:010d}.jpg"


def _start(renderer: SceneRenderer, folder: Path) -> None:
    global _job
    _job = renderer, folder
    torch.set_num_threads(1)
    cv2.setNumThreads(0)


def _render(seed: int) -> Labels:
    renderer, folder = _job
    image, labels = renderer(seed)
    Image.fromarray(image).save(folder / _image_name(seed), quality=60 + seed % 36)
    return labels
