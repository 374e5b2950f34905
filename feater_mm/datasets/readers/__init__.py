"""Annotation files, as users have them, to one ``Table``. The contents identify the format."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from feater_mm.body import Body
from feater_mm.datasets.readers import human_data, hybrik_json, pw3d, spin_npz, synthetic
from feater_mm.datasets.table import Table
from feater_mm.errors import InputError
from feater_mm.utils import safe_pickle

_EXPECTED = (
    "Expected HybrIK's JSON; an npz of SPIN, GraphCMR, MMPose, mmhuman3d or "
    "tools/make_synthetic.py; or 3DPW's sequence files. See docs/datasets.md."
)
_NPZ_READERS = {
    "imgname": spin_npz.read,
    "image_path": human_data.read,
    "format_version": synthetic.read,
}


def read_table(path: Path, body_of: Callable[[str], Body]) -> Table:
    """Read and check a file, or a folder of 3DPW's sequences. ``body_of`` maps a gender to SMPL."""
    if not path.exists():
        raise InputError(f"{path}: no such annotation file. {_EXPECTED}")
    try:
        table = _read(path, body_of)
    except InputError:
        raise
    except Exception as error:  # A damaged file can raise almost anything.
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path}: cannot be read: {cause}. {_EXPECTED}") from error
    table.check(path)
    return table


def _read(path: Path, body_of: Callable[[str], Body]) -> Table:
    if path.is_dir() or path.suffix.lower() == ".pkl":
        files = sorted(path.glob("[!.]*.pkl")) if path.is_dir() else [path]
        if not files:
            raise ValueError("the folder holds no .pkl file")
        return pw3d.read(map(_sequence, files), body_of)
    if path.suffix.lower() != ".npz":
        return hybrik_json.read(
            json.loads(path.read_text("utf-8-sig"), object_hook=hybrik_json.packed)
        )
    with path.open("rb") as file:
        fields = safe_pickle.load_npz(file, {})
    for key, read in _NPZ_READERS.items():
        if key in fields:
            return read(fields)
    raise ValueError(f"its keys are {', '.join(fields)}")


def _sequence(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            return safe_pickle.load(file, {})
    except Exception as error:
        raise InputError(f"{path}: cannot be read: {error}. {_EXPECTED}") from error
