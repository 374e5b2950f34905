"""The models away from the CPU. The ``meta`` device stands in for a GPU where it can."""

import traceback

import pytest
import torch
from mmengine import Config, init_default_scope
from mmpose.registry import DATASETS, MODELS
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten

from tests.paths import ROOT
from tests.workspace import config_of

(STAGE_ONE,) = ROOT.glob("configs/feater/feater-open*2xb10*.py")
CONFIGS = {name: config_of(name) for name in ("feater-released", "dcgnet", "dcgnet-open")}


class HostTensors(TorchDispatchMode):
    """Collects the lines of ours at which an array is made on the host, or taken from it."""

    def __init__(self):
        super().__init__()
        self.lines = set()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        tensors = [value for value in tree_flatten(args)[0] if isinstance(value, torch.Tensor)]
        if any(tensor.is_cpu and tensor.ndim for tensor in tensors):
            frames = [
                f for f in traceback.extract_stack() if "site-packages/torch" not in f.filename
            ]
            self.lines.add(f"{frames[-2].filename}:{frames[-2].lineno}")
        return function(*args, **(kwargs or {}))


@pytest.mark.parametrize("path", [*CONFIGS.values(), STAGE_ONE], ids=[*CONFIGS, "stage one"])
def test_a_forward_pass_takes_nothing_from_the_host(path, workspace, monkeypatch):
    monkeypatch.chdir(workspace)
    init_default_scope("mmpose")
    config = Config.fromfile(path)
    labels = Config.fromfile(config_of("feater-mesh")).train_dataloader.dataset
    sample = DATASETS.build({**labels, "ratios": [1, 0, 0, 0]})[0]["data_samples"].to("meta")
    model = MODELS.build(config.model).to("meta")
    size = 196 if "196" in path.name else 256
    crops = torch.empty(1, 3, size, size, device="meta")

    def passes():
        model.train()
        model(crops, [sample], mode="loss")
        model.eval()
        maps = model.extract_feat(crops)[-1]
        model.head.solve(maps, maps if config.model.test_cfg.flip_test or size == 196 else None)

    passes()
    # Given a device, these two make their array there out of the dispatcher's sight.
    monkeypatch.delattr(torch, "tensor")
    monkeypatch.setattr(torch.Tensor, "new_tensor", None)
    with HostTensors() as host:
        passes()
    assert not host.lines
