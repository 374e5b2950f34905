"""``feater fuse``: estimate each camera's video, fit all views together, and write the results."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from feater_mm.cli.infer import Options, summary, with_progress
from feater_mm.fusion.fuse import fuse
from feater_mm.fusion.projection import view_of
from feater_mm.inference.inferencer import Inferencer
from feater_mm.media.replay import replay
from feater_mm.outputs import overlay
from feater_mm.outputs.naming import ResultFolder, reserved
from feater_mm.outputs.saving import check_kinds, write_kinds
from feater_mm.outputs.target import Target
from feater_mm.structures.camera import Camera
from feater_mm.structures.clip import Clip
from feater_mm.utils.tables import format_table


def run_fusion(
    inferencer: Inferencer,
    videos: Sequence[Path],
    cameras: Sequence[Camera],
    out: Path,
    options: Options,
) -> None:
    """The results take the name of the videos' folder."""
    check_kinds(options.save, inferencer.info, options.side_view)
    views = inferencer.views(
        videos, cameras, options.start, options.end, options.rate, with_progress
    )
    clip = fuse(views, cameras, options.rate)
    folders = {video.resolve().parent.name.strip(".") for video in videos}
    name = (folders.pop() if len(folders) == 1 else "") or "fused"
    with reserved(out / name, clip.source) as stem:
        written = write_kinds(clip, Target(stem), set(options.save) - {"overlay"})
        if "overlay" in options.save:
            written += _overlays(clip, views, videos, stem, options.side_view)
    print(_report(clip, videos))
    print(f"{len(videos)} views: {summary(clip, written)}")


def _overlays(
    clip: Clip, views: Sequence[Clip], videos: Sequence[Path], stem: Path, side_view: bool
) -> list[Path]:
    folder, written = ResultFolder(stem, clip.source), []
    folder.clear("overlay")
    for at, (raw, video) in enumerate(zip(views, videos, strict=True)):
        own = view_of(clip, at, raw)
        if len(own.times):
            name = re.sub(r"[^\w-]+", "_", own.camera.name, flags=re.ASCII)[:64]
            path = folder.add(f"view_{at + 1}_{name}.mp4")
            target = Target(path.with_suffix(""), partial(replay, video, own), side_view, video)
            written.append(overlay.write(own, target))
    return written


def _report(clip: Clip, videos: Sequence[Path]) -> str:
    rows = [("camera", "video", "offset (s)", "people", "reprojection error (px)")]
    for at, (camera, video) in enumerate(zip(clip.cameras, videos, strict=True)):
        people = sum(bool(track.observations[at].score.any()) for track in clip.tracks)
        error = "" if camera.reprojection_error is None else f"{camera.reprojection_error:.1f}"
        rows.append((camera.name, video.name, f"{camera.time_offset:+.3f}", str(people), error))
    return format_table(rows)
