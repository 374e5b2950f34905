"""Read any checkpoint without running code from it, and write weights for release."""

import pickle
import zipfile
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import safetensors.torch
import torch
from mmengine.config import ConfigDict
from mmengine.logging import HistoryBuffer
from mmengine.optim.scheduler import OneCycleParamScheduler
from torch import Tensor

from feater_mm.errors import InputError
from feater_mm.utils import safe_pickle
from feater_mm.utils.atomic import atomic_write

FORMAT_VERSION = 1
WHERE_TO_GET_WEIGHTS = (
    "Weights come from tools/train.py on the same config, or from `feater convert` for "
    "feater-released; `feater models` lists the models."
)
# The methods that MMEngine's checkpoints name: a log's statistics, and OneCycleLR's curves.
_METHODS = {
    HistoryBuffer: ("min", "max", "mean", "current"),
    OneCycleParamScheduler: ("_annealing_cos", "_annealing_linear"),
}


def _method(owner: Any, name: str) -> Any:
    """Stands in for ``getattr``, through which pickles of protocol 2 name methods."""
    if name not in _METHODS.get(owner, ()):
        raise pickle.UnpicklingError(f"it asks to run getattr(..., {name!r}), which is refused")
    return getattr(owner, name)


_CHECKPOINT_GLOBALS = {
    "torch._utils._rebuild_tensor_v2": torch._utils._rebuild_tensor_v2,
    "torch._utils._rebuild_parameter": torch._utils._rebuild_parameter,
    "torch.Size": torch.Size,
    "torch.device": torch.device,
    "collections.defaultdict": defaultdict,
    "builtins.dict": dict,
    "builtins.list": list,
    "builtins.getattr": _method,
    "mmengine.config.config.ConfigDict": ConfigDict,
    **{f"{owner.__module__}.{owner.__name__}": owner for owner in _METHODS},
    **{
        f"{owner.__module__}.{owner.__name__}.{name}": getattr(owner, name)
        for owner, names in _METHODS.items()
        for name in names
    },
}
_PICKLE_MODULE = SimpleNamespace(
    __name__="safe_pickle",
    Unpickler=safe_pickle.unpickler(_CHECKPOINT_GLOBALS),
    load=lambda file, **_: safe_pickle.load(file, _CHECKPOINT_GLOBALS),
)


def read_checkpoint(filename: str | Path, map_location: Any = "cpu") -> dict[str, Any]:
    """The tensors and plain data in a torch or safetensors file."""
    path = Path(filename).expanduser()
    if not path.is_file():
        raise InputError(f"{path}: no such checkpoint. {WHERE_TO_GET_WEIGHTS}")
    try:
        checkpoint = _read(path, map_location)
        meta = checkpoint.get("meta", {})
        # Runner.resume would execute this entry of MMCV 1's checkpoints as Python.
        meta.pop("config", None)
        if meta.get("feater_format", 0) > FORMAT_VERSION:
            raise ValueError("it was written by a newer feater_mm")
    except Exception as error:  # A damaged pickle or archive can raise almost anything.
        first_sentence = str(error).partition(". ")[0]
        cause = "it is truncated" if isinstance(error, EOFError) else first_sentence
        raise InputError(
            f"{path}: expected a PyTorch checkpoint of tensors and plain data, but {cause}. "
            + WHERE_TO_GET_WEIGHTS
        ) from error
    return checkpoint


def _read(path: Path, map_location: Any) -> dict[str, Any]:
    if path.suffix == ".safetensors":
        return safetensors.torch.load_file(path)
    with path.open("rb") as file:
        start = file.read(256)
    if not start:
        raise ValueError("it is empty")
    if start.lstrip().startswith(b"<"):
        raise ValueError("it is a web page")
    if start.startswith(b"PK"):
        if not zipfile.is_zipfile(path):
            raise ValueError("it is truncated")
        # torch.load hands such archives to the TorchScript interpreter. Its own reader decides.
        if "constants.pkl" in torch._C.PyTorchFileReader(str(path)).get_all_records():
            raise ValueError("it is a TorchScript program")
    elif not start.startswith(pickle.PROTO):
        raise ValueError("it is another kind of file")
    return torch.load(path, map_location, pickle_module=_PICKLE_MODULE, weights_only=False)


def state_dict_of(checkpoint: Mapping[str, Any]) -> dict[str, Tensor]:
    """The weights of a full checkpoint or a bare state dict, without DataParallel's prefix."""
    state = checkpoint.get("state_dict", checkpoint)
    return {str(key).removeprefix("module."): value for key, value in state.items()}


def write_weights(path: Path, state: Mapping[str, Tensor]) -> None:
    """Save weights that plain ``torch.load`` opens."""
    with atomic_write(path) as file:
        torch.save({"meta": {"feater_format": FORMAT_VERSION}, "state_dict": dict(state)}, file)
