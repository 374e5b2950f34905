import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import settings

import feater_mm  # (lets MMPose import without mmcv's compiled operators)
from tests import people
from tests.paths import FIXTURES, SHARED

settings.register_profile("quick", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("quick")

QUICK = (
    *("geometry", "body", "structures", "media", "tracking", "motion", "outputs", "evaluation"),
    *(
        "cli/test_infer",
        "cli/test_fuse",
        "cli/test_jobs",
        "backends/test_engines",
        "inference/test_boxes",
    ),
    *("datasets/test_readers", "test_structure", "biomechanics", "fusion"),
)
COSTLY_FIXTURES = {"inferencer", "released_weights", "shared", "workspace"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the tests of these paths as quick, unless they load a model or need another program."""
    for item in items:
        costly = COSTLY_FIXTURES & set(item.fixturenames) or item.get_closest_marker("skipif")
        if item.nodeid.removeprefix("tests/").startswith(QUICK) and not costly:
            item.add_marker("quick")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    np.random.seed(0)


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Compiled graphs stay out of the user's cache. Downloads stay in it."""
    from huggingface_hub import constants

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", constants.HF_HOME)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def inferencer():
    return feater_mm.Inferencer(device="cpu")


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the third-party samples in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def stand_ins():
    """The functions that make stand-ins for the authors' licensed files."""
    return runpy.run_path(str(FIXTURES / "released" / "make_inputs.py"))


@pytest.fixture(scope="session")
def smpl(tmp_path_factory, stand_ins) -> Path:
    """A folder with a tube figure in SMPL's layout for each gender."""
    folder = tmp_path_factory.mktemp("smpl")
    arrays, regressor = stand_ins["tube_body"](0)
    for gender, size in (("NEUTRAL", 1), ("MALE", 1.08), ("FEMALE", 0.93)):
        np.savez(
            folder / f"SMPL_{gender}.npz", **{**arrays, "v_template": arrays["v_template"] * size}
        )
    np.save(folder / "J_regressor_h36m.npy", regressor)
    return folder


@pytest.fixture(scope="session")
def authors_checkpoint(tmp_path_factory, stand_ins) -> Path:
    path = tmp_path_factory.mktemp("authors") / "feater_demo.pth"
    torch.save(stand_ins["checkpoint"](*stand_ins["tube_body"](0), 0), path)
    return path


@pytest.fixture(scope="session")
def released_weights(authors_checkpoint) -> Path:
    from feater_mm.cli import main

    path = authors_checkpoint.with_name("released.pth")
    main(["convert", str(authors_checkpoint), "--out", str(path)])
    return path


@pytest.fixture(scope="session")
def crowd(smpl):
    return people.make_crowd(smpl, 9)


@pytest.fixture(scope="session")
def workspace(tmp_path_factory, smpl, crowd) -> Path:
    """A working directory whose ``data`` holds a few samples of every dataset of the configs."""
    from tests.workspace import fill

    folder = tmp_path_factory.mktemp("workspace")
    fill(folder, smpl, crowd)
    return folder
