"""What it costs to train on an annotation file."""

from pathlib import Path
from typing import Any

import cv2
import torch
from mmengine import init_default_scope
from mmengine.dataset import Compose
from torch.utils.data import DataLoader

from feater_mm import zoo
from feater_mm.benchmark.timing import Row, clock, peak_mb, seconds
from feater_mm.datasets import MeshDataset
from feater_mm.inference.loading import read_config

_WORKERS, _SAMPLES, _TIMED = 2, 6000, 300
_MEMORY = Path("/proc/self/smaps_rollup")  # Linux only


def _private_mb(_: Any) -> float:
    """The memory that the calling worker shares with no other process."""
    lines = _MEMORY.read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("Private_")) / 1024


def dataset(ann_file: str, images: str, body: str | None) -> list[Row]:
    """Start-up time, peak memory, what each loader worker copies, and one worker's speed."""
    before, start = peak_mb(), clock()
    people = MeshDataset(ann_file, data_prefix={"img": images}, body=body or "data/smpl")
    row: Row = {"samples": len(people), "start_s": clock() - start}
    row["peak_mb"] = before and (peak_mb() or 0) - before
    spread = range(0, len(people), max(len(people) // _SAMPLES, 1))
    if _MEMORY.exists():
        options: Any = {"collate_fn": _private_mb, "multiprocessing_context": "fork"}
        loader = DataLoader(people, 500, sampler=spread, num_workers=_WORKERS, **options)
        row["per_worker_mb"] = max(loader)

    torch.set_num_threads(1)  # as in a worker
    cv2.setNumThreads(0)
    init_default_scope("mmpose")
    mix = read_config(zoo.find_model("feater-mesh").config).train_dataloader.dataset
    people.pipeline = Compose([*mix.datasets[0].pipeline, *mix.pipeline])
    timed = spread[:_TIMED]
    row["per_second"] = len(timed) / seconds(lambda: all(people[index] for index in timed))
    return [row]
