import functools
import http.server
import pickle
import threading

import numpy as np
import pytest
import torch
from mmengine import MessageHub
from mmengine.runner import load_checkpoint
from mmengine.runner.checkpoint import CheckpointLoader
from mmpose.apis import init_model

from feater_mm import Inferencer, zoo
from feater_mm.errors import InputError
from feater_mm.weights.files import read_checkpoint, write_weights
from tests.pickles import MakesFolder
from tests.workspace import config_of

OPEN = zoo.find_model("feater-open").weights


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "cache"))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{httpd.server_port}"
        httpd.shutdown()


@pytest.mark.parametrize("zipped", [True, False])
def test_a_checkpoint_like_the_zoos_loads_from_disk_and_from_a_url(tmp_path, server, zipped):
    hub, layer = MessageHub("zoo"), torch.nn.Linear(2, 2)
    hub.update_scalar("loss", 1.5)
    meta = {
        "dataset_meta": {"sigmas": np.ones(3, np.float32)},
        "best": np.float64(0.75),
        "config": "raise SystemExit",
    }
    torch.save(
        {"meta": meta, "state_dict": layer.state_dict(), "message_hub": hub.state_dict()},
        tmp_path / "zoo.pth",
        _use_new_zipfile_serialization=zipped,
    )
    for source in (str(tmp_path / "zoo.pth"), f"{server}/zoo.pth"):
        checkpoint = load_checkpoint(fresh := torch.nn.Linear(2, 2), source)
        assert torch.equal(fresh.weight, layer.weight)
        assert (
            checkpoint["meta"]["best"] == 0.75
            and checkpoint["meta"]["dataset_meta"]["sigmas"].sum() == 3
        )
        assert checkpoint["message_hub"]["log_scalars"]["loss"].mean() == 1.5
        assert "config" not in checkpoint["meta"]  # Resuming would execute it.


class AsksForAttribute:
    def __reduce__(self):
        return getattr, (np.dtype, "__subclasses__")


@pytest.mark.parametrize("kind", ["zip", "legacy", "pickle", "getattr", "torchscript"])
@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_checkpoint_cannot_run_code(tmp_path, server, kind):
    path, payload = (
        tmp_path / "bad.pth",
        AsksForAttribute() if kind == "getattr" else MakesFolder(tmp_path / "ran"),
    )
    if kind == "torchscript":
        torch.jit.save(torch.jit.script(torch.nn.ReLU()), path)
    elif kind == "pickle":
        path.write_bytes(pickle.dumps(payload))
    else:
        torch.save(
            {"state_dict": {}, "meta": payload},
            path,
            _use_new_zipfile_serialization=kind != "legacy",
        )
    for source in (str(path), f"{server}/bad.pth"):
        with pytest.raises(InputError, match=r"bad\.pth.*(refused|TorchScript)"):
            CheckpointLoader.load_checkpoint(source, "cpu")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such"),
        (b"", "empty"),
        (b"<html>", "web page"),
        (b"version https://git-lfs", "another kind"),
        (..., "truncated"),
    ],
)
def test_damaged_weights_are_named(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "w.pth").write_bytes(OPEN.read_bytes()[: 10**6] if content is ... else content)
    with pytest.raises(InputError, match=rf"w\.pth.*{cause}.*feater convert"):
        Inferencer(weights=tmp_path / "w.pth")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda state: state.pop("head.heatmap.out_of_view.bias"),
            r"1 missing \(first: head.heatmap",
        ),
        (
            lambda state: state.update({"neck.pos_embed": torch.zeros(1, 64, 24, 28)}),
            r"\(1, 64, 24, 28\), expected \(1, 64, 28, 28\)",
        ),
        (
            lambda state: state.update({"neck.blocks.7.proj.bias": torch.zeros(64)}),
            "1 not in the model",
        ),
        (lambda state: state.clear(), "missing"),
    ],
)
def test_weights_that_do_not_fit_are_refused_by_our_loader_and_by_mmposes(
    tmp_path, change, message
):
    state = read_checkpoint(OPEN)["state_dict"]
    change(state)
    write_weights(tmp_path / "w.pth", state)
    with pytest.raises(InputError, match=rf"w\.pth: The weights do not fit.*{message}"):
        Inferencer(weights=tmp_path / "w.pth")
    with pytest.raises(InputError, match=message):
        init_model(config_of("feater-open"), str(tmp_path / "w.pth"), "cpu")


def test_weights_refuse_another_kind_of_body(released_weights, smpl):
    with pytest.raises(InputError, match=r"trained on SMPL.*smpl\.is\.tue"):
        Inferencer("feater-released", released_weights, "open")
    with pytest.raises(InputError, match="trained on the open body"):
        Inferencer(body=smpl)


@pytest.mark.parametrize(
    ("name", "how"), [("feater-mesh", "tools/train.py"), ("feater-released", "feater convert")]
)
def test_a_model_without_weights_says_where_they_come_from(name, how):
    with pytest.raises(InputError, match=how):
        Inferencer(name)


def test_the_packaged_weights_are_small_plain_and_without_the_body():
    assert OPEN.stat().st_size <= 50e6
    state = torch.load(OPEN, weights_only=True)["state_dict"]
    assert [key for key in state if key.startswith("head.mesh")] == ["head.mesh.body_kind"]


def test_a_newer_format_is_refused(tmp_path):
    torch.save({"meta": {"feater_format": 99}, "state_dict": {}}, tmp_path / "w.pth")
    with pytest.raises(InputError, match="newer feater_mm"):
        read_checkpoint(tmp_path / "w.pth")
