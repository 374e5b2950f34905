"""From each camera's raw clip to one fitted clip."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from feater_mm.fusion.checks import check_agreement, check_discord, units_per_metre
from feater_mm.fusion.matching import group_views, link_people
from feater_mm.fusion.merging import merged
from feater_mm.fusion.projection import with_projections
from feater_mm.fusion.rays import pose_of, tracklets_of
from feater_mm.fusion.timing import find_offsets
from feater_mm.fusion.treadmill import on_any_belt
from feater_mm.fusion.world import on_the_floor
from feater_mm.motion.config import FitConfig
from feater_mm.motion.fit import fit
from feater_mm.motion.steps import prepare, slow_motion_of
from feater_mm.structures.camera import Camera
from feater_mm.structures.clip import Clip

# Several views show depth and the feet's heights themselves. They need the network's pose less, and
# a sole that is forced onto the floor, in a shoe that the body lacks, would only bend the knee.
CONFIG = FitConfig(segment=0.4, joint=0.5, sole=0.02, flat=0.03, slip=0.02, free_steps=5)


def fuse(clips: Sequence[Clip], cameras: Sequence[Camera], rate: float | None = None) -> Clip:
    """One body for each person whom two cameras show, in the first clip's frames.

    Args:
        clips: Each camera's own, raw, of a mesh model.
        cameras: As ``read_calibration`` gives them.
        rate: The frames a second at which the first video was filmed, if it is slow motion.
    """
    first, slow_motion = clips[0], slow_motion_of(clips[0], rate)
    # Calibrated cameras do not cut. What looks like a cut is someone who passes close by.
    prepared = [prepare(replace(clip, times=clip.times / slow_motion, cuts=())) for clip in clips]
    views = [tracklets_of(clip, cameras[at], at) for at, clip in enumerate(prepared)]
    times, offsets = prepared[0].times, find_offsets(views)
    tracklets = [replace(t, times=t.times - offsets[t.view]) for view in views for t in view]
    windows = group_views(tracklets, times)
    check_agreement(windows, cameras)

    unit, placed = units_per_metre(windows, times), []
    for camera, offset in zip(cameras, offsets * slow_motion, strict=True):
        poses = np.tile(pose_of(camera), (len(times), 1, 1))
        poses[:, :3, 3] /= unit
        placed.append(replace(camera, world_from_cam=poses, time_offset=round(float(offset), 6)))
    model = replace(first.model, parametric=True)
    clip = replace(prepared[0], model=model, cameras=tuple(placed), tracks=())
    people = sorted(
        link_people(windows),
        key=lambda pieces: -sum(len(p.frames) * p.tracklet.limbs.sizes.mean() for p in pieces),
    )
    tracks, discords = zip(*(merged(own, clip, at) for at, own in enumerate(people)), strict=True)
    check_discord(np.concatenate(discords), cameras)
    clip, has_floor = on_the_floor(replace(clip, tracks=tracks))
    if not has_floor:
        message = "The calibration's origin is not on the floor, so the people's feet give that."
        warnings.warn(message, stacklevel=2)
    return replace(_fitted(clip), times=first.times, slow_motion=slow_motion)


def _fitted(clip: Clip) -> Clip:
    fitted = with_projections(fit(clip, calibrated=True, config=CONFIG))
    pairs = zip(clip.tracks, fitted.tracks, strict=True)
    tracks = tuple(on_any_belt(clip, *pair, CONFIG) for pair in pairs)
    return with_projections(replace(clip, tracks=tracks))
