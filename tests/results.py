"""Results with known contents."""

import numpy as np
from scipy.spatial.transform import Rotation

from feater_mm.motion.floor import find_floor
from feater_mm.outputs import KINDS
from feater_mm.outputs.saving import write_kinds
from feater_mm.outputs.target import Target
from feater_mm.structures.recorder import record
from tests.clips import MODEL, frames_of, person, pose

MARK = "feater_mm:0123456789abcdef"
TILT = Rotation.from_euler("xz", [20, 8], degrees=True).as_matrix().astype(np.float32)


def walker(t, track_id=0):
    """Walks a curve on a level floor, turning past 180 degrees, before a tilted camera."""
    rotations = pose(120 * t, np.sin(5 * t))
    rotations[0] = TILT @ rotations[0]
    place = TILT @ (np.sin(t) - 0.8 + track_id, 0.3, 4 + t)
    return person(rotations, place, np.linspace(-1, 1, 10) * (1 - track_id), track_id)


def two_walkers():
    """The first is missed for three frames. The second comes late, and is away for long."""
    times = np.arange(41) / 20
    people = [
        [walker(t)] * (i not in (8, 9, 10)) + [walker(t, 1)] * (5 <= i < 10 or i >= 30)
        for i, t in enumerate(times)
    ]
    return frames_of(times, people)


def write(frames, stem, kinds=KINDS, model=MODEL, **fields):
    clip = find_floor(record(frames, model, **{"source": MARK, **fields}))
    write_kinds(clip, Target(stem, lambda: (frame.image for frame in frames)), kinds)
    return clip


def assert_same_people(found, expected):
    """Each is a list of people for each frame."""
    for ours, theirs in zip(found, expected, strict=True):
        for one, other in zip(ours, theirs, strict=True):
            for name, value in vars(other).items():
                if value is not None:
                    np.testing.assert_allclose(getattr(one, name), value, atol=2e-4, err_msg=name)
