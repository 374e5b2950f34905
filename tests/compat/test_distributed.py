"""Which device and backend a rank gets, on machines that are played by stand-ins."""

import atexit

import pytest
import torch
from mmengine.device import get_device
from mmengine.device import utils as devices
from mmengine.dist import utils

import feater_mm.plugin  # noqa: F401


@pytest.mark.parametrize(
    ("found", "gpus", "expected"),
    [
        ("cuda", 4, ("cuda", [3], "nccl")),
        ("cuda", 2, ("cuda", [1], "gloo")),
        ("cuda", 1, ("cuda", [0], "gloo")),
        ("mps", 0, ("cpu", [], "gloo")),
        ("cpu", 0, ("cpu", [], "gloo")),
    ],
)
def test_the_last_of_four_ranks(monkeypatch, found, gpus, expected):
    selected, backends = [], []
    for name, value in dict(RANK="3", LOCAL_RANK="3", LOCAL_WORLD_SIZE="4").items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(devices, "DEVICE", found)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(torch.cuda, "set_device", selected.append)
    monkeypatch.setattr(atexit, "register", lambda _: None)
    monkeypatch.setattr(
        torch.distributed, "init_process_group", lambda backend: backends.append(backend)
    )
    utils._init_dist_pytorch("nccl")
    assert (get_device(), selected, *backends) == expected
