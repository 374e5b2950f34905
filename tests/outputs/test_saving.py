import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

from feater_mm import load_clip
from feater_mm.cli import main
from feater_mm.errors import InputError
from feater_mm.motion.steps import refine
from feater_mm.outputs import KINDS, Kind
from feater_mm.outputs.saving import save_clip
from feater_mm.structures.recorder import record
from tests.clips import MODEL
from tests.paths import FIXTURES
from tests.results import two_walkers


def test_a_new_kind_is_one_module_and_one_line(monkeypatch, tmp_path):
    def write(clip, target):
        target.path("txt").write_text(f"{clip.source} {len(clip.times)}")
        return target.path("txt")

    monkeypatch.setitem(sys.modules, "feater_mm.outputs.count", SimpleNamespace(write=write))
    monkeypatch.setitem(KINDS, "count", Kind("count", ("txt",)))
    (tmp_path / "walk.txt").write_text("the user's")
    result = FIXTURES / "version_0.1/walk.json"
    for _ in range(2):
        main(["save", str(result), "--out", str(tmp_path), "--save", "count"])
    found = {path.name: path.read_text()[-2:] for path in tmp_path.iterdir()}
    assert found == {"walk.txt": "'s", "walk-2.txt": " 3"}


@pytest.mark.parametrize("kind", ["json", "npz"])
def test_a_2d_models_clip_is_refined_saved_and_loaded_but_has_no_rig(kind, tmp_path):
    clip = refine(record(two_walkers()[:8], replace(MODEL, joint_names=[], body=None)))
    loaded = load_clip(*save_clip(clip, tmp_path / "flat", [kind]))
    for ours, theirs in zip(loaded.tracks, clip.tracks, strict=True):
        assert ours.poses is None
        assert ours.observations[0].keypoints == pytest.approx(theirs.observations[0].keypoints)
    with pytest.raises(InputError, match="glb: needs a mesh model"):
        save_clip(loaded, tmp_path / "flat", ["glb"])
