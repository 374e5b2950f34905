"""The measurements as tables: a row for each person and frame, and one for each stride."""

import csv
import io
from pathlib import Path

import numpy as np

from feater_mm.biomechanics.measurements import Measurements, measure
from feater_mm.motion.figure import SIDES
from feater_mm.outputs.target import Target
from feater_mm.structures.clip import Clip
from feater_mm.utils.atomic import atomic_write

Table = dict[str, np.ndarray]

_DECIMALS = {"deg": 2, "m": 4, "mps": 3, "s": 5}  # by the unit that ends a column's name


def cells(values: np.ndarray, decimals: int) -> list[str]:
    """Numbers as text, with nothing for NaN and no sign on a zero."""
    return ["" if np.isnan(v) else f"{v:.{decimals}f}" for v in values.round(decimals) + 0.0]


def _frames(found: Measurements) -> Table:
    return {
        "time_s": found.times,
        **{f"{side}_contact": found.contacts[:, at] for at, side in enumerate(SIDES)},
        **{f"pelvis_{axis}_m": found.pelvis[:, at] for at, axis in enumerate("xyz")},
        "pelvis_speed_mps": found.speed,
        **{f"{name}_deg": values for name, values in found.angles.items()},
    }


def _strides(found: Measurements) -> Table:
    units = {"side": "", "start": "_s", "end": "_s", "length": "_m", "time": "_s", "speed": "_mps"}
    return {
        name + unit: np.array([getattr(stride, name) for stride in found.strides])
        for name, unit in units.items()
    }


def _write(path: Path, tables: list[Table], order: str, source: str) -> Path | None:
    """A table without rows could not carry the source's mark, so there is no such file."""
    tables = [table for table in tables if len(table[order])]
    if not tables:
        path.unlink(missing_ok=True)  # An earlier run's would pass for this one's.
        return None
    whole = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    ranks = np.argsort(whole[order], kind="stable")
    with atomic_write(path) as file, io.TextIOWrapper(file, "ascii", newline="") as text:
        writer = csv.writer(text)
        writer.writerow([*whole, "source"])
        for rows in np.array_split(ranks, len(ranks) // 4096 + 1):
            columns = (
                cells(values[rows], _DECIMALS.get(name.rpartition("_")[2], 0))
                if values.dtype.kind == "f"
                else values[rows]
                for name, values in whole.items()
            )
            writer.writerows(zip(*columns, [source] * len(rows), strict=True))
    return path


def write(clip: Clip, target: Target) -> list[Path | None]:
    """``<stem>.csv``, and ``<stem>.strides.csv`` if anyone walks or runs."""
    frames, strides = [], []
    for track in clip.tracks:
        found, ids = measure(clip, track), np.full(len(track), track.track_id)
        frames.append({"track_id": ids, "frame": clip.indices[track.frames], **_frames(found)})
        strides.append({"track_id": ids[: len(found.strides)], **_strides(found)})
    return [
        _write(target.path("csv"), frames, "frame", clip.source),
        _write(target.path("strides.csv"), strides, "start_s", clip.source),
    ]
