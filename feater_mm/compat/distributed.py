"""Distributed runs on machines without a GPU for each rank.

MMEngine's launcher always selects the CUDA device of the rank's number, and its runner always
passes that number as ``device_ids``.
"""

import atexit
import gc
import os
import time
from typing import Any

import torch.distributed
from mmengine.device import utils as devices
from mmengine.dist import utils
from mmengine.model import MMDistributedDataParallel

_stock_join_group = utils._init_dist_pytorch
_stock_init = MMDistributedDataParallel.__init__


def _join_group(backend: str, init_backend: str = "torch", **kwargs: Any) -> None:
    gpus = torch.cuda.device_count() if devices.get_device() == "cuda" else 0
    if gpus >= int(os.environ.get("LOCAL_WORLD_SIZE", 1)):
        return _stock_join_group(backend, init_backend=init_backend, **kwargs)
    if gpus:  # The ranks share them, which NCCL refuses and gloo allows.
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % gpus)
    else:  # No backend exchanges tensors on Apple's MPS, which MMEngine would choose.
        devices.DEVICE = "cpu"
    torch.distributed.init_process_group("gloo", **kwargs)
    atexit.register(_leave_group)


def _leave_group() -> None:
    # A gloo thread that frees a tensor while Python shuts down aborts the process. MMEngine never
    # ends the group, so end it, and release the GIL for the threads to finish.
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()
    gc.collect()
    time.sleep(0.2)


def _init_on_own_device(self: Any, module: Any, device_ids: Any = None, **kwargs: Any) -> None:
    device = next(module.parameters()).device
    if device_ids is not None:
        device_ids = None if device.type == "cpu" else [device.index]
    _stock_init(self, module, device_ids=device_ids, **kwargs)


def install() -> None:
    """Other makers' accelerators are left to MMEngine."""
    if devices.get_device() in ("cpu", "cuda", "mps"):
        utils._init_dist_pytorch = _join_group
        MMDistributedDataParallel.__init__ = _init_on_own_device
