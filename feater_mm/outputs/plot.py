"""A plot for each track: the left side's angles against the right's, with the contacts."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from feater_mm.biomechanics.measurements import Measurements, measure
from feater_mm.motion.figure import SIDES
from feater_mm.outputs.naming import ResultFolder
from feater_mm.outputs.target import Target
from feater_mm.structures.clip import Clip
from feater_mm.utils.atomic import atomic_write

_COLOURS = "#d55e00", "#0072b2"  # left and right; told apart with any colour blindness
_PAIRED = ("hip_flexion", "knee_flexion", "ankle_dorsiflexion", "shoulder_flexion", "elbow_flexion")


def figure_of(found: Measurements, frames: np.ndarray, title: str) -> Figure:
    """``frames`` (T,) are the rows' positions in the clip. No line crosses a gap in them."""
    gaps = np.flatnonzero(np.diff(frames) > 1) + 1
    times = np.insert(found.times, gaps, found.times[gaps - 1])
    # Fixed margins, as an automatic layout draws everything twice.
    figure = Figure((10, 12), 100)
    layout = dict(left=0.09, right=0.98, bottom=0.05, top=0.93, hspace=0.12)
    axes: Any = figure.subplots(
        8, sharex=True, gridspec_kw=layout, height_ratios=[1, 3, 3, 3, 3, 3, 2, 2]
    )

    def draw(panel: Any, name: str, unit: str, values: np.ndarray, **style: Any) -> None:
        panel.plot(times, np.insert(values, gaps, np.nan), marker=".", markersize=2, **style)
        panel.set_ylabel(f"{name.replace('_', chr(10))} ({unit})")
        panel.grid(True, alpha=0.3)

    for foot, (side, colour) in enumerate(zip(SIDES, _COLOURS, strict=True)):
        planted = np.insert(found.contacts[:, foot] == 1, gaps, False)
        axes[0].fill_between(times, 0.6 - foot, 1.4 - foot, planted, color=colour, linewidth=0)
        for panel, name in zip(axes[1:], _PAIRED, strict=False):
            draw(panel, name, "°", found.angles[f"{side}_{name}"], color=colour, label=side)
        for panel in axes[1:4]:
            shade = dict(color=colour, alpha=0.1, linewidth=0)
            panel.fill_between(times, 0, 1, planted, transform=panel.get_xaxis_transform(), **shade)
    axes[0].set(yticks=[1, 0], yticklabels=SIDES, ylim=(-0.6, 1.6), ylabel="contact")
    draw(axes[6], "trunk_lean", "°", found.angles["trunk_lean"], color="0.2")
    draw(axes[7], "pelvis_speed", "m/s", found.speed, color="0.2")
    axes[7].set_xlabel("time (s)")
    figure.legend(*axes[1].get_legend_handles_labels(), loc="upper right")
    if found.strides:
        length, time, speed = np.mean([(s.length, s.time, s.speed) for s in found.strides], 0)
        title += f". Mean stride, of {len(found.strides)}: "
        title += f"{length:.2f} m, {time:.2f} s, {speed:.2f} m/s"
    figure.suptitle(f"{title}\nEstimated from video. Not a medical measurement.")
    return figure


def write(clip: Clip, target: Target) -> Path | None:
    """``<stem>/track_<id>.png``."""
    folder = ResultFolder(target.stem, clip.source)
    folder.clear("plot")
    for track in clip.tracks:
        figure = figure_of(measure(clip, track), track.frames, f"Track {track.track_id}")
        with atomic_write(folder.add(f"track_{track.track_id}.png")) as file:
            figure.savefig(file, format="png")
    return target.stem if clip.tracks else None
