"""Fit whoever is on a treadmill in the world of its belt, where planted feet stand still."""

from dataclasses import replace

import numpy as np

from feater_mm.biomechanics.strides import belt_travel
from feater_mm.motion.actor import Actor
from feater_mm.motion.config import FitConfig
from feater_mm.motion.figure import Figure, both
from feater_mm.motion.filters import local_mean
from feater_mm.motion.fit import fit
from feater_mm.motion.travel import carried
from feater_mm.structures.clip import Clip
from feater_mm.structures.track import Track

_SLOWEST = 0.3  # metres a second
_SWAY = 1.0  # seconds; a walker's own motion on the belt is quicker


def on_any_belt(clip: Clip, start: Track, fitted: Track, config: FitConfig) -> Track:
    """The ``fitted`` track, or ``start`` fitted anew if the ground moves under the person."""
    assert fitted.poses is not None and clip.model.body is not None
    figure = Figure(clip.model.body, fitted.poses.betas[0])
    actors = [Actor.of(clip, fitted[rows], figure, clip.camera) for rows in fitted.stretches()]
    moved = carried(clip.camera, clip.times, actors, *clip.cameras[1:])
    path = np.asarray(moved.world_from_cam)[fitted.frames, :3, 3] * (1, 0, 1)
    path -= path[0]
    times, joints = clip.times[fitted.frames], clip.in_world(fitted).joints
    belt, own = (
        np.linalg.norm(np.ptp(local_mean(times, a, _SWAY), axis=0)) for a in (path, joints[:, 0])
    )
    # A skater's feet slide too, but the skater goes with them.
    if np.linalg.norm(np.ptp(path, axis=0)) <= _SLOWEST * np.ptp(times) or own > belt / 2:
        return fitted
    # That path is good enough to find the stances, which then give the belt's speed exactly.
    contacts = np.asarray(_fitted_along(path, clip, start, config).contacts)
    return _fitted_along(
        -belt_travel(times, joints[:, both("foot")], contacts), clip, start, config
    )


def _fitted_along(path: np.ndarray, clip: Clip, start: Track, config: FitConfig) -> Track:
    """With cameras that travel (T, 3). Poses are in the first one's frame, so they hold anyway."""
    shifts = np.zeros((len(clip.times), 4, 4))
    shifts[start.frames, :3, 3] = path
    cameras = tuple(
        replace(c, world_from_cam=shifts + np.asarray(c.world_from_cam)) for c in clip.cameras
    )
    alone = replace(clip, cameras=cameras, tracks=(start,))
    return fit(alone, calibrated=True, config=config).tracks[0]
