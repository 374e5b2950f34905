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
_WARM_UP = 2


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
    work: Callable[[], object], unit: Callable[[], object], batch: int, rounds: int
) -> dict[str, float]:
    """Alternate the two, so that a busy moment slows both. Times are per sample."""
    pairs = [(seconds(work), seconds(unit)) for _ in range(_WARM_UP + rounds)][_WARM_UP:]
    ours, theirs = (statistics.median(column) / batch for column in zip(*pairs, strict=True))
    ratio = statistics.median(a / b for a, b in pairs)
    return {"H": ratio, "ms": 1000 * ours, "per_second": 1 / ours, "unit_ms": 1000 * theirs}
