"""Measure an annotation file: start-up time, peak memory, and what each loader worker copies."""

import argparse
import resource
import time
from pathlib import Path
from typing import Any

from torch.utils.data import DataLoader

from feater_mm.datasets import MeshDataset
from feater_mm.errors import exit_on_input_error

WORKERS, SAMPLES = 2, 6000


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


if __name__ == "__main__":
    with exit_on_input_error():
        main()
