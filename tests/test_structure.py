import ast
import re
import sys

import pytest

from feater_mm.errors import InputError
from tests.paths import ROOT
from tests.workspace import finish, start

# A part may import only those before it.
LAYERS = [
    *(
        "errors",
        "utils",
        "zoo",
        "geometry",
        "targets",
        "crops",
        "body",
        "structures",
        "render",
        "kernels",
    ),
    *("weights", "compat", "synthetic", "datasets", "models", "evaluation", "engine", "plugin"),
    *("stock", "backends", "media", "tracking", "motion", "biomechanics", "fusion", "outputs"),
    *("inference", "benchmark", "cli"),
]


def test_imports_point_one_way():
    for path in set((ROOT / "feater_mm").rglob("*.py")) - {ROOT / "feater_mm/__init__.py"}:
        part = path.relative_to(ROOT / "feater_mm").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    package, used, *_ = f"{getattr(node, 'module', '')}.{alias.name}.".lstrip(
                        "."
                    ).split(".")
                    if package == "feater_mm" and used != "__version__":
                        assert LAYERS.index(used) <= LAYERS.index(part), f"{path} imports {used}"


def test_tests_do_not_import_one_another():
    for path in (ROOT / "tests").rglob("*.py"):
        assert not re.search(r"(from|import) tests\S*( import |\.)test_", path.read_text()), path


def test_geometry_and_bodies_do_not_import_mmpose(tmp_path):
    code = "import sys, feater_mm.geometry.kinematics, feater_mm.body"
    code += "; print('mmengine' in sys.modules)"
    assert finish(start(sys.executable, "-c", code, cwd=tmp_path)) == "False\n"


def test_without_compiled_operators_nms_works_and_others_say_what_is_missing():
    import mmcv._ext
    import torch
    from mmcv.ops import nms

    if hasattr(mmcv._ext, "__file__"):
        pytest.skip("the compiled mmcv is installed, and is used")
    boxes = torch.tensor([[0.0, 0, 10, 10], [1, 0, 11, 10], [20, 0, 30, 10]])
    assert nms(boxes, torch.tensor([0.5, 0.9, 0.7]), 0.5)[1].tolist() == [1, 2]
    with pytest.raises(InputError, match="compiled operator 'roi_align_forward'"):
        mmcv._ext.roi_align_forward()
