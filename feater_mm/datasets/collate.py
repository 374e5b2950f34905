"""Send a batch from a loader's worker in a few tensors.

Each tensor that crosses between processes holds a file descriptor until it is freed. A batch of
128 has 1,800 small ones, and most systems allow a process 1,024.
"""

import io
import pickle
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from mmengine.dataset import pseudo_collate
from mmengine.registry import FUNCTIONS
from mmengine.structures import InstanceData
from mmpose.structures import PoseDataSample
from torch import Tensor
from torch.utils.data import default_collate

from feater_mm.targets import MeshTargets


@FUNCTIONS.register_module()
def packed_collate(samples: Sequence[dict]) -> dict:
    """``pseudo_collate``, whose result travels as one buffer for each type of number.

    The samples of ``PackMeshTargets`` are stacked instead, and one data sample holds all labels.
    """
    if "targets" in samples[0]:
        stacked = default_collate(list(samples))
        return {"inputs": stacked["inputs"], "data_samples": as_samples(stacked["targets"])}
    return _Batch(pseudo_collate(samples))


def as_samples(targets: MeshTargets) -> list[PoseDataSample]:
    """A batch's labels, in the form that an estimator takes."""
    return [PoseDataSample(gt_instance_labels=InstanceData(**targets._asdict()))]


class _Batch(dict):
    def __reduce__(self) -> tuple:
        packer = _Packer(outline := io.BytesIO())
        packer.dump(dict(self))
        buffers = {dtype: torch.cat(parts) for dtype, parts in packer.parts.items()}
        return _unpack, (outline.getvalue(), buffers)


class _Packer(pickle.Pickler):
    """Pickles a tensor as its place in a buffer."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.parts: dict[torch.dtype, list[Tensor]] = defaultdict(list)
        self.filled: dict[torch.dtype, int] = defaultdict(int)

    def persistent_id(self, value: Any) -> tuple | None:
        if type(value) is not Tensor:
            return None
        start = self.filled[value.dtype]
        self.parts[value.dtype].append(value.flatten())
        self.filled[value.dtype] += value.numel()
        return value.dtype, start, value.shape


def _unpack(outline: bytes, buffers: dict[torch.dtype, Tensor]) -> dict:
    class Unpacker(pickle.Unpickler):
        def persistent_load(self, place: tuple) -> Tensor:
            dtype, start, shape = place
            return buffers[dtype][start : start + shape.numel()].view(shape)

    return Unpacker(io.BytesIO(outline)).load()
