"""The extras, one of which depends on the system; and the wheel's copy of the configs and tools."""

import platform
import shutil
import sys
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

# xtcocotools' wheels are built for NumPy 1, and the extras would otherwise bring NumPy 2.
NUMPY_1 = "numpy<2; python_version < '3.12'"


def xtcocotools() -> list[str]:
    """MMPose requires it, and pip cannot build it. Where it has no wheel, name our stand-in."""
    has_wheel = sys.version_info < (3, 12) and (
        platform.machine().lower() in ("x86_64", "amd64")
        or (sys.platform == "darwin" and sys.version_info >= (3, 11))
    )
    # A source archive lacks the folder: a wheel made from one must not name a temporary path.
    stand_in = Path("stand_ins/xtcocotools").resolve()
    return [] if has_wheel or not stand_in.is_dir() else [f"xtcocotools @ {stand_in.as_uri()}"]


EXTRAS = {
    "standalone": [
        "mmcv-lite==2.1.0",  # mmcv has no wheel, and mmdet refuses 2.2
        "chumpy==0.66",  # mmpose requires it; later versions do not build in isolation
        "numpy<2.4",  # MMPose's visualiser turns arrays of one element into numbers
        "opencv-python<4.12; python_version < '3.12'",  # later versions need NumPy 2
        "setuptools<81",  # mmengine imports pkg_resources
        *xtcocotools(),
        "feater_mm[runtimes]",
    ],
    "runtimes": ["onnx>=1.15", "onnxruntime>=1.17", "openvino>=2025", NUMPY_1],
    "viewer": ["viser>=1.1.1", NUMPY_1],
    "body": ["anny==0.6.2"],
    "dev": [
        "feater_mm[runtimes,viewer]",
        "hypothesis",
        "mypy",
        "onnxscript",
        "playwright",
        "pytest",
        "pytest-xdist",
        "ruff",
        "scikit-image",
        "trimesh",
        "types-PyYAML",
    ],
}


class BuildWithMim(build_py):
    """Copies the configs, tools and model index to where OpenMMLab's tools look."""

    def run(self) -> None:
        super().run()
        mim = Path(self.build_lib, "feater_mm", ".mim")
        shutil.rmtree(mim, ignore_errors=True)
        for folder in ("configs", "tools"):
            shutil.copytree(folder, mim / folder, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy("model-index.yml", mim)


setup(cmdclass={"build_py": BuildWithMim}, extras_require=EXTRAS)
