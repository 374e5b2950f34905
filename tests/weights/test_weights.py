import functools
import http.server
import pickle
import threading
import zipfile

import numpy as np
import pytest
import torch
from mmengine import Config, MessageHub
from mmengine.optim import OneCycleLR
from mmengine.runner import load_checkpoint
from mmengine.runner.checkpoint import CheckpointLoader
from mmpose.apis import init_model
from mmpose.datasets.datasets.utils import parse_pose_metainfo

from feater_mm import Inferencer, zoo
from feater_mm.datasets import LspDataset, MeshDataset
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


@pytest.mark.parametrize("strategy", ["cos", "linear"])
def test_a_checkpoint_of_one_cycle_training_resumes_its_schedule(tmp_path, strategy):
    def schedule():
        optimizer = torch.optim.SGD([torch.nn.Parameter(torch.ones(1))], lr=0.1)
        return OneCycleLR(optimizer, eta_max=1.0, total_steps=10, anneal_strategy=strategy)

    whole, resumed = schedule(), schedule()
    whole.optimizer.step(), whole.step()
    torch.save({"param_schedulers": [whole.state_dict()]}, tmp_path / "w.pth")
    resumed.load_state_dict(read_checkpoint(tmp_path / "w.pth")["param_schedulers"][0])
    resumed.optimizer.step(), whole.step(), resumed.step()
    assert resumed.get_last_value() == whole.get_last_value() == pytest.approx([1.0])


@pytest.mark.parametrize("dataset", [MeshDataset, LspDataset, None])
def test_a_mesh_models_keypoints_are_cocos_whatever_it_trained_on(tmp_path, dataset):
    checkpoint = read_checkpoint(OPEN)
    if dataset:
        checkpoint["meta"]["dataset_meta"] = parse_pose_metainfo(dataset.METAINFO)
    torch.save(checkpoint, path := str(tmp_path / "w.pth"))
    config = Config.fromfile(config_of("feater-open"))
    config.train_dataloader.dataset = dict(type="LspDataset")
    meta = init_model(config, path, "cpu").dataset_meta
    assert meta["keypoint_id2name"][5] == "left_shoulder" and meta["flip_indices"][5] == 6
    names = Inferencer(weights=path, backend="torch", device="cpu").keypoint_names
    assert len(names) == 17 and names[5] == "left_shoulder"


def test_a_stock_model_is_left_to_mmengines_rules(tmp_path):
    write_weights(tmp_path / "w.pth", {"bias": torch.ones(2)})
    load_checkpoint(layer := torch.nn.Linear(2, 2), str(tmp_path / "w.pth"))
    assert layer.bias.tolist() == [1, 1]


class AsksForAttribute:
    def __reduce__(self):
        return getattr, (np.dtype, "__subclasses__")


@pytest.mark.parametrize("kind", ["zip", "legacy", "pickle", "getattr", "torchscript"])
def test_a_checkpoint_cannot_run_code(tmp_path, server, kind):
    path, payload = (
        tmp_path / "bad.pth",
        AsksForAttribute() if kind == "getattr" else MakesFolder(tmp_path / "ran"),
    )
    if kind == "torchscript":
        torch.save({}, path)  # Newer torch writes no such program. This record marks one.
        with zipfile.ZipFile(path, "a") as archive:
            archive.writestr("bad/constants.pkl", pickle.dumps(payload))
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
            lambda state: state.pop("head.heatmap.state_bias"),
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
