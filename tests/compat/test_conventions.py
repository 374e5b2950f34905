"""What works with a stock top-down config works with ours."""

import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import mmpose
import pytest
from mmengine import Config
from mmengine.runner import Runner
from mmpose.registry import TRANSFORMS

import feater_mm.plugin  # noqa: F401
from feater_mm import stock
from feater_mm.compat.config_paths import _stock_path
from tests.runners import runner_from
from tests.workspace import config_of, finish, start

STOCK = (
    Path(mmpose.__file__).parent
    / ".mim/configs/body_2d_keypoint/topdown_heatmap/coco"
    / "td-hm_hrnet-w32_8xb64-210e_coco-256x192.py"
)


@pytest.mark.parametrize("config", [STOCK, config_of("feater-coco")], ids=["stock", "ours"])
def test_the_same_overrides_work_on_mmposes_hrnet_and_on_ours(config, workspace, tmp_path):
    root = shutil.copytree(workspace / "data/coco", tmp_path / "elsewhere")
    options = {
        "model.backbone.init_cfg": None,
        "model.test_cfg.flip_test": False,
        "train_dataloader.dataset.data_root": str(root),
        "train_dataloader.dataset.ann_file": "annotations/person_keypoints_val2017.json",
        "train_dataloader.dataset.data_prefix.img": "val2017/",
        "train_dataloader.dataset.indices": 2,
        "train_dataloader.dataset.pipeline.2.prob": 1.0,
        "train_dataloader.sampler.shuffle": False,
        "train_dataloader.batch_size": 1,
        "train_dataloader.num_workers": 1,
        "train_dataloader.persistent_workers": True,
        "val_dataloader.dataset.data_root": str(root),
        "val_dataloader.dataset.bbox_file": None,
        "val_dataloader.dataset.indices": 1,
        "val_dataloader.num_workers": 1,
        "val_evaluator.ann_file": str(root / "annotations/person_keypoints_val2017.json"),
        "train_cfg.max_epochs": 1,
        "train_cfg.val_interval": 1,
        "optim_wrapper.optimizer.lr": 0.512,
        "auto_scale_lr.enable": True,
        "param_scheduler.1.milestones": [5],
        "default_hooks.checkpoint": None,
    }
    runner = runner_from(config, tmp_path, **options)
    runner.train()
    assert type(runner.train_dataloader.dataset).__name__ == "CocoDataset" and runner.iter == 2
    samples = [batch["data_samples"][0] for batch in runner.train_dataloader]
    assert [sample.img_path for sample in samples] == [
        str(root / f"val2017/{index:012}.jpg") for index in range(2)
    ]
    assert all(sample.flip for sample in samples)
    assert runner.optim_wrapper.param_groups[0]["initial_lr"] == pytest.approx(0.001)
    assert "val/coco/AP" in runner.message_hub.log_scalars


def test_amp_is_accepted_by_a_config_that_trains_in_bfloat16(monkeypatch, capsys):
    started = []
    runner = SimpleNamespace(train=lambda: None)
    monkeypatch.setattr(Runner, "from_cfg", lambda config: started.append(config) or runner)
    monkeypatch.setattr(sys, "argv", [])
    monkeypatch.setenv("LOCAL_RANK", "0")
    stock.run("tools/train.py", [str(config_of("feater-open")), "--amp"])
    assert [config.optim_wrapper.type for config in started] == ["Bfloat16OptimWrapper"]
    assert "already trains in mixed precision" in capsys.readouterr().err


def test_a_config_elsewhere_inherits_ours_by_alias_or_by_path(tmp_path):
    ours = config_of("feater-coco")
    for name in ("feater-coco", f"feater/{ours.name}"):
        (tmp_path / "mine.py").write_text(f"_base_ = ['feater_mm::{name}']")
        assert Config.fromfile(tmp_path / "mine.py").to_dict() == Config.fromfile(ours).to_dict()


@pytest.mark.parametrize(
    "base", ["mmpose::_base_/default_runtime.py", "mmdet::detr/detr_r50_8xb2-150e_coco.py"]
)
def test_openmmlabs_configs_are_found_where_mmengine_finds_them(base):
    (ours, scope), (theirs, their_scope) = Config._get_cfg_path(base, ""), _stock_path(base, "")
    assert Path(ours).samefile(theirs) and scope == their_scope


def test_a_config_that_lists_datasets_as_version_0_1_taught_still_trains(
    workspace, tmp_path, monkeypatch
):
    monkeypatch.chdir(workspace)
    lsp = dict(type="LspDataset", data_root="data/lsp", data_prefix=dict(img="images"))
    source = dict(**lsp, ann_file="train.json", indices=1)
    (tmp_path / "mine.py").write_text(
        f"_base_ = [{str(config_of('feater-coco-no-transformer'))!r}]\n"
        "model = dict(backbone=dict(init_cfg=None), head=dict(out_channels=14))\n"
        f"train_dataloader = dict(num_workers=0, dataset=dict(datasets=[{source}]))\n"
        "val_cfg = val_dataloader = val_evaluator = None\n"
    )
    options = {"train_cfg.max_epochs": 1, "default_hooks.checkpoint": None}
    runner = runner_from(tmp_path / "mine.py", tmp_path, **options)
    runner.train()
    assert runner.iter == 1


def test_our_transforms_state_their_keys():
    for name, transform in TRANSFORMS.module_dict.items():
        if transform.__module__.startswith("feater_mm"):
            assert "Required Keys:" in transform.__doc__, name
            assert "Modified Keys:" in transform.__doc__ or "Added Keys:" in transform.__doc__, name


def test_importing_leaves_the_warning_filters_alone(tmp_path):
    code = (
        "import warnings; before = set(warnings.filters); import feater_mm\n"
        "assert set(warnings.filters) == before\n"
        "import mmpose.apis, smplx, timm; before = set(warnings.filters)\n"  # They add their own.
        "import feater_mm.plugin; from feater_mm import Inferencer\n"
        "assert set(warnings.filters) == before, set(warnings.filters) ^ before"
    )
    finish(start(sys.executable, "-c", code, cwd=tmp_path))
