"""The clock behind every figure, and the unit H.

H is the time per sample of MMPose's stock HRNet-W32, in eager float32, taken in the same run.
"""

import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mmpose
import torch
from mmengine import Config, DefaultScope
from mmpose.registry import MODELS

Row = dict[str, Any]

_HRNET = "configs/body_2d_keypoint/topdown_heatmap/coco/td-hm_hrnet-w32_8xb64-210e_coco-256x192.py"


def clock() -> float:
    """Seconds, once the GPU has caught up."""
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def seconds(work: Callable[[], object]) -> float:
    """How long one call takes."""
    start = clock()
    work()
    return clock() - start


def peak_mb() -> float | None:
    """The most memory that this process has held. Windows does not tell."""
    try:
        import resource
    except ModuleNotFoundError:
        return None
    unit = 1 if sys.platform == "darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**20


def unit_work(batch: int, device: torch.device, training: bool = False) -> Callable[[], object]:
    """A forward pass of the unit's network, and in training a backward one."""
    with DefaultScope.overwrite_default_scope("mmpose"):
        model = MODELS.build(Config.fromfile(Path(mmpose.__file__).parent / ".mim" / _HRNET).model)
    model, crops = model.to(device).train(training), torch.randn(batch, 3, 256, 192, device=device)
    if training:
        return lambda: model(crops, None, mode="tensor").square().mean().backward()
    return torch.no_grad()(lambda: model(crops, None, mode="tensor"))


def against_unit(
    work: Callable[[], object],
    unit: Callable[[], object],
    count: int,
    rounds: int,
    unit_count: int | None = None,
    repeats: int = 1,
    warm_up: int = 2,
) -> dict[str, float]:
    """Time the unit before and after each run of the work, so that a busy moment slows both.

    Args:
        count: The samples in the work, and by default in the unit. Times are per sample.
        repeats: Of the unit between two runs, for work that takes much longer.
        warm_up: Rounds that are not counted.
    """

    def pause() -> list[float]:
        return [seconds(unit) / (unit_count or count) for _ in range(repeats)]

    pairs, before = [], pause()
    for _ in range(warm_up + rounds):
        own, after = seconds(work) / count, pause()
        pairs.append((own, statistics.median(before + after)))
        before = after
    ours, theirs = map(statistics.median, zip(*pairs[warm_up:], strict=True))
    ratio = statistics.median(a / b for a, b in pairs[warm_up:])
    return {"H": ratio, "ms": 1000 * ours, "per_second": 1 / ours, "unit_ms": 1000 * theirs}
