"""Measure an annotation file: start-up time, peak memory, what each loader worker copies, and
how many training samples a second one worker makes."""

import argparse
import resource
import time
from pathlib import Path
from typing import Any

import cv2
import torch
from mmengine import init_default_scope
from mmengine.dataset import Compose
from torch.utils.data import DataLoader

from feater_mm import zoo
from feater_mm.datasets import MeshDataset
from feater_mm.errors import exit_on_input_error
from feater_mm.inference.loading import read_config

WORKERS, SAMPLES, TIMED = 2, 6000, 300


def peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def private_mb(_: Any) -> float:
    """The memory that the calling worker shares with no other process. Linux only."""
    lines = Path("/proc/self/smaps_rollup").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("Private_")) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ann_file")
    parser.add_argument("images", help="the folder that its image paths start from")
    parser.add_argument("--body", default="data/smpl")
    args = parser.parse_args()

    before, start = peak_mb(), time.perf_counter()
    dataset = MeshDataset(args.ann_file, data_prefix={"img": args.images}, body=args.body)
    seconds, peak = time.perf_counter() - start, peak_mb() - before
    spread = range(0, len(dataset), max(len(dataset) // SAMPLES, 1))
    loader = DataLoader(dataset, 500, sampler=spread, num_workers=WORKERS, collate_fn=private_mb)
    print(
        f"{len(dataset)} samples: {seconds:.2f} s, {peak:.0f} MB; {max(loader):.0f} MB per worker"
    )

    torch.set_num_threads(1)  # as in a worker
    cv2.setNumThreads(0)
    init_default_scope("mmpose")
    mix = read_config(zoo.find_model("feater-mesh").config).train_dataloader.dataset
    dataset.pipeline = Compose([*mix.datasets[0].pipeline, *mix.pipeline])
    rows, start = spread[:TIMED], time.perf_counter()
    for row in rows:
        dataset[row]
    print(f"{len(rows) / (time.perf_counter() - start):.0f} samples a second, as feater-mesh")


if __name__ == "__main__":
    with exit_on_input_error():
        main()
