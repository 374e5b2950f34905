"""Distributed runs on CPUs.

MMEngine's launcher always selects a CUDA device, and its runner always passes ``device_ids``.
"""

import atexit
import gc
import time
from typing import Any

import torch.distributed
from mmengine.device import get_device
from mmengine.dist import utils
from mmengine.model import MMDistributedDataParallel

_stock_init = MMDistributedDataParallel.__init__


def _join_group(backend: str, init_backend: str = "torch", **kwargs: Any) -> None:
    torch.distributed.init_process_group("gloo", **kwargs)
    atexit.register(_leave_group)


def _leave_group() -> None:
    # A gloo thread that frees a tensor while Python shuts down aborts the process. MMEngine never
    # ends the group, so end it, and give the threads the lock to finish with.
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()
    gc.collect()
    time.sleep(0.2)


def _init_without_devices(self: Any, *args: Any, device_ids: Any = None, **kwargs: Any) -> None:
    _stock_init(self, *args, **kwargs)


def install() -> None:
    """Use gloo and no device ids, on machines without an accelerator only."""
    if get_device() == "cpu":
        utils._init_dist_pytorch = _join_group
        MMDistributedDataParallel.__init__ = _init_without_devices
