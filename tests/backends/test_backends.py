"""Backends, precision, export and the benchmark."""

import os
import sys
import warnings
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from mmengine import Config
from torch.testing import assert_close

from feater_mm import Inferencer, zoo
from feater_mm.backends import Runtime, cache, choice, network
from feater_mm.backends.eager import Backend
from feater_mm.benchmark.complexity import build_without_smpl
from feater_mm.errors import InputError
from feater_mm.inference.sample import SAMPLE_BOX, SAMPLE_PHOTO
from feater_mm.weights.files import read_checkpoint, write_weights
from tests.workspace import config_of, finish, start

BOXES = np.array([SAMPLE_BOX, SAMPLE_BOX + 9, SAMPLE_BOX * 0.9])


def shift_mm(found, exact):
    return 1000 * np.mean(
        [
            np.linalg.norm(
                a.vertices_cam - a.joints_cam[0] - b.vertices_cam + b.joints_cam[0], axis=1
            )
            for a, b in zip(found, exact, strict=True)
        ]
    )


@pytest.mark.parametrize("backend", ["onnxruntime", "openvino"])
@pytest.mark.parametrize("flip_test", [False, True])
def test_float32_backends_agree_with_pytorch(backend, flip_test):
    plain, other = (
        Inferencer(backend=b, precision="full", device="cpu", flip_test=flip_test)
        for b in ("torch", backend)
    )
    assert other.backend == (backend, "float32")
    for boxes in (BOXES[:1], BOXES):
        assert 0 < shift_mm(other(SAMPLE_PHOTO, boxes), plain(SAMPLE_PHOTO, boxes)) < 0.1


def test_the_released_model_has_its_backbone_on_openvino(released_weights, smpl):
    plain, other = (
        Inferencer("feater-released", released_weights, smpl, b, precision="full", device="cpu")
        for b in ("torch", "auto")
    )
    assert other.backend == ("openvino", "float32")
    for boxes in (BOXES[:1], BOXES):
        assert 0 < shift_mm(other(SAMPLE_PHOTO, boxes), plain(SAMPLE_PHOTO, boxes)) < 0.1


def test_a_2d_model_runs_on_a_runtime(tmp_path):
    write_weights(
        tmp_path / "w.pth",
        build_without_smpl(Config.fromfile(config_of("feater-coco"))).state_dict(),
    )
    plain, other = (
        Inferencer("feater-coco", tmp_path / "w.pth", backend=b, device="cpu")
        for b in ("torch", "onnxruntime")
    )
    crops = plain.estimator.sample_crops()[:3]
    assert other.backend == ("onnxruntime", "float32")
    assert_close(
        other.estimator.backend.as_model()(crops, None),
        plain.model(crops, None),
        atol=1e-3,
        rtol=1e-3,
    )


@pytest.mark.parametrize("precision", ["auto", "reduced"])
def test_int8_is_used_only_if_the_vertices_hardly_move(precision, monkeypatch, recwarn):
    options = dict(backend="onnxruntime", precision=precision, device="cpu")
    assert Inferencer(**options).backend.dtype == "int8"
    monkeypatch.setattr(choice, "MAX_INT8_SHIFT", 1e-4)
    assert Inferencer(**options).backend.dtype == "float32"
    said = sum("Running in float32" in str(warning.message) for warning in recwarn)
    assert said == (precision == "reduced")


@pytest.mark.parametrize(("backend", "engine"), [("onnxruntime",) * 2, ("auto", "openvino")])
def test_an_engine_whose_int8_spoils_the_mesh_is_not_trusted_with_the_detector(
    backend, engine, monkeypatch
):
    monkeypatch.setattr(choice, "MAX_INT8_SHIFT", 1e-4)
    monkeypatch.setattr(choice, "_time_ratio", lambda *_: 2)  # Being slow does not skip the check.
    monkeypatch.setattr(choice, "_half_type", lambda *_: None)
    assert Inferencer(backend=backend, device="cpu").detector.runtime == (engine, "float32")


@pytest.mark.parametrize(("ratio", "dtype"), [(0.5, "int8"), (1.0, "float32")])
def test_without_vnni_auto_takes_int8_only_where_it_is_faster(ratio, dtype, monkeypatch):
    monkeypatch.setattr(choice, "kernels", SimpleNamespace(has_vnni=lambda: False))
    monkeypatch.setattr(choice, "_half_type", lambda *_: None)
    monkeypatch.setattr(choice, "_time_ratio", lambda *_: ratio)
    assert Inferencer(device="cpu").backend.dtype == dtype


def test_a_config_orders_and_limits_the_reduced_types(monkeypatch):
    monkeypatch.setattr(choice, "openvino_half", lambda: "bfloat16")
    monkeypatch.setattr(choice.platform, "machine", lambda: "x86_64")
    for dtypes in (["bfloat16", "int8"], ["int8"], []):
        model = SimpleNamespace(device=torch.device("cpu"), dtypes=dtypes, is_calibrated=True)
        assert [own.dtype for own in choice.reduced_runtimes("openvino", model)] == dtypes


@pytest.mark.parametrize("calibrated", [True, False])
def test_reduced_precision_keeps_the_mesh_without_a_16_bit_type(calibrated, tmp_path, recwarn):
    weights = None
    if not calibrated:  # as after fine-tuning
        state = read_checkpoint(zoo.find_model("feater-open").weights)["state_dict"]
        state = {k: 1.001 * v if v.ndim == 2 and "backbone" in k else v for k, v in state.items()}
        write_weights(weights := tmp_path / "tuned.pth", state)
    exact, reduced = (  # ONNX Runtime has no 16-bit type on any processor.
        Inferencer(weights=weights, backend=backend, precision=precision, device="cpu")
        for backend, precision in (("torch", "full"), ("onnxruntime", "reduced"))
    )
    shift = shift_mm(reduced(SAMPLE_PHOTO, BOXES), exact(SAMPLE_PHOTO, BOXES))
    assert shift < (12 if calibrated else 0.1)
    assert reduced.backend.dtype == ("int8" if calibrated else "float32")
    assert any("Running in float32" in str(w.message) for w in recwarn) != calibrated


def test_a_model_trained_in_bfloat16_is_never_run_in_float16(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda *_: (7, 5))
    monkeypatch.setattr(choice, "openvino_half", lambda: "float16")
    for name, device in (("torch", "cuda"), ("openvino", "cpu")):
        for mixed in (False, True):
            model = SimpleNamespace(
                device=torch.device(device),
                dtypes=None,
                is_calibrated=False,
                trained_in_bfloat16=mixed,
            )
            assert list(choice.reduced_runtimes(name, model)) == [(name, "float16")] * (not mixed)
    assert Inferencer(device="cpu").estimator.network.trained_in_bfloat16


def test_full_precision_switches_tf32_off_and_back():
    def allowed():
        conv = getattr(torch.backends.cudnn, "conv", None)
        return conv.fp32_precision != "ieee" if conv else torch.backends.cudnn.allow_tf32

    model, seen = torch.nn.ModuleDict({"backbone": torch.nn.Linear(1, 1)}), []
    model.backbone.register_forward_hook(lambda *_: seen.append(allowed()))
    Backend(model, Runtime("torch")).features(torch.ones(1, 1))
    assert seen == [False] and allowed()


def test_a_backend_leaves_the_model_as_it_is(inferencer):
    assert not {"extract_feat", "solve"} & {*vars(inferencer.model), *vars(inferencer.model.head)}
    crops = inferencer.estimator.sample_crops()[:2]
    with torch.inference_mode():
        found, exact = inferencer.estimator.backend(crops), inferencer.model(crops, None)
    assert 0 < (found.vertices - exact.vertices).norm(dim=-1).mean() < 0.01


def test_auto_compiles_what_the_config_allows_and_survives_a_lost_exporter(monkeypatch, tmp_path):
    def gone(*_, **__):
        raise TypeError("no such exporter")

    monkeypatch.setattr(torch.onnx, "export", gone)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.warns(UserWarning, match="no such exporter.*PyTorch instead"):
        assert Inferencer(precision="full", device="cpu").backend.name == "torch"
    with pytest.raises(InputError, match="cannot be exported"):
        Inferencer(backend="openvino", precision="full")
    config = tmp_path / "config.py"
    config.write_text(
        f"_base_ = [{str(config_of('feater-open'))!r}]\nbackend_cfg = dict(compile_through=None)"
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*PyTorch instead")
        assert Inferencer(config, "feater://feater-open", precision="full").backend.name == "torch"


def test_the_released_model_keeps_its_mesh_in_reduced_precision(released_weights, smpl):
    exact, reduced = (
        Inferencer("feater-released", released_weights, smpl, precision=p, device="cpu")
        for p in ("full", "reduced")
    )
    assert not Inferencer("feater-released", released_weights, smpl, device="cpu").backend.reduced
    if not reduced.backend.reduced:
        pytest.skip("this processor has no bfloat16")
    assert 0 < shift_mm(reduced(SAMPLE_PHOTO, BOXES), exact(SAMPLE_PHOTO, BOXES)) < 25


def test_graphs_are_kept_by_their_weights(inferencer, monkeypatch, tmp_path):
    monkeypatch.setattr(network, "to_onnx", None)  # A second start must not need it.
    assert len(Inferencer(device="cpu")(SAMPLE_PHOTO, BOXES)) == 3
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    layers = [torch.nn.Linear(1, 1) for _ in range(12)]
    assert len({cache.folder_named(cache.digest_of(layer, None)) for layer in layers * 2}) == 12
    assert len(list(tmp_path.glob("*/*/*"))) == 8
    monkeypatch.setenv("XDG_CACHE_HOME", os.devnull)
    assert cache.cached(cache.folder_named("any") / "x", lambda: b"1") == b"1"


def test_a_warm_start_imports_no_openmmlab(inferencer, tmp_path):
    inferencer(SAMPLE_PHOTO)
    code = "import sys, feater_mm.cli as cli; cli.main(['infer', sys.argv[1], '--out', '.'])"
    code += "; print({'mmengine', 'torchvision', 'timm', 'roma'} & set(sys.modules))"
    output = finish(start(sys.executable, "-c", code, SAMPLE_PHOTO, cwd=tmp_path))
    assert "1 person" in output and output.endswith("set()\n")


def test_what_is_remembered_ends_with_any_change_to_the_installation(monkeypatch, tmp_path):
    monkeypatch.setattr(cache.zoo, "ROOT", tmp_path)
    (tmp_path / "configs").mkdir()
    answers = []
    for run, config in enumerate(("a = 1", None, "a = 22")):
        if config:
            (tmp_path / "configs/model.py").write_text(config)
        cache._installation.cache_clear()
        answers.append(cache.remembered("topic", lambda run=run: run))
    cache._installation.cache_clear()
    assert answers == [0, 0, 2]


def test_a_missing_runtime_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match=r"needs onnxruntime.*runtimes"):
        Inferencer(backend="onnxruntime")


def test_openvinos_telemetry_is_never_imported(tmp_path):
    code = "import sys, feater_mm.backends.engines as e; e.openvino_half()"
    code += "; print('openvino' in sys.modules, 'openvino_telemetry' in sys.modules)"
    assert finish(start(sys.executable, "-c", code, cwd=tmp_path)) == "True False\n"
