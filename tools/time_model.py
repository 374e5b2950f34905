"""Time a model in H: forward passes of MMPose's HRNet-W32, alternated with it in the same run."""

import argparse
import statistics
import time
from pathlib import Path
from typing import Any

import mmpose
import torch
from mmengine import Config, init_default_scope
from mmpose.registry import MODELS

from feater_mm import Inferencer
from feater_mm.complexity import crop_size
from feater_mm.errors import exit_on_input_error

HRNET = "configs/body_2d_keypoint/topdown_heatmap/coco/td-hm_hrnet-w32_8xb64-210e_coco-256x192.py"
WARM_UP = 3


def seconds(model: Any, crops: torch.Tensor) -> float:
    start = time.perf_counter()
    model(crops, None, mode="tensor")
    return (time.perf_counter() - start) / len(crops)


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="feater-open")
    parser.add_argument("--weights")
    parser.add_argument("--body")
    parser.add_argument("--batch", type=int, nargs="+", default=[1, 8])
    parser.add_argument("--rounds", type=int, default=15)
    args = parser.parse_args()

    model = Inferencer(args.model, args.weights, args.body, "torch", device="cpu").model
    init_default_scope("mmpose")
    unit = MODELS.build(Config.fromfile(Path(mmpose.__file__).parent / ".mim" / HRNET).model).eval()
    for batch in args.batch:
        crops, unit_crops = (
            torch.randn(batch, 3, *crop_size(model.cfg)[::-1]),
            torch.randn(batch, 3, 256, 192),
        )
        pairs = [
            (seconds(model, crops), seconds(unit, unit_crops)) for _ in range(WARM_UP + args.rounds)
        ][WARM_UP:]
        ours, h = (1000 * statistics.median(column) for column in zip(*pairs, strict=True))
        ratio = statistics.median(a / b for a, b in pairs)
        print(f"batch {batch}: {ratio:.2f} H per person ({ours:.0f} ms; H = {h:.0f} ms)")


if __name__ == "__main__":
    with exit_on_input_error():
        main()
