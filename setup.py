"""The extras, one of which names a folder here; and the wheel's copy of the configs and tools."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


def xtcocotools() -> list[str]:
    """MMPose requires it, but it has no wheel and pip cannot build it. Name our stand-in."""
    # A source archive lacks the folder: a wheel made from one must not name a temporary path.
    stand_in = Path("stand_ins/xtcocotools").resolve()
    return [f"xtcocotools @ {stand_in.as_uri()}"] if stand_in.is_dir() else []


EXTRAS = {
    "standalone": [
        "mmcv-lite==2.1.0",  # mmcv has no wheel, and mmdet refuses 2.2
        "chumpy==0.66",  # mmpose requires it; later versions do not build in isolation
        "setuptools<81",  # mmengine imports pkg_resources
        *xtcocotools(),
        "feater_mm[runtimes]",
    ],
    "runtimes": ["onnx>=1.24", "onnxruntime>=1.32", "openvino>=2026.5"],
    "viewer": ["viser>=1.1.1"],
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
