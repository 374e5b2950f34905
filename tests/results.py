"""Results with known contents."""

import numpy as np
from scipy.spatial.transform import Rotation

from feater_mm.cli.infer import WRITERS, write_all
from feater_mm.geometry.skeleton import COCO_NAMES, JOINT_NAMES
from feater_mm.outputs.base import Scene
from tests.clips import BODY, person, pose

SCENE = Scene(list(COCO_NAMES), list(JOINT_NAMES), [], BODY, True)
TILT = Rotation.from_euler("xz", [20, 8], degrees=True).as_matrix().astype(np.float32)


def walker(t, track_id=0):
    """Walks a curve on a level floor, turning past 180 degrees, before a tilted camera."""
    rotations = pose(120 * t, np.sin(5 * t))
    rotations[0] = TILT @ rotations[0]
    place = TILT @ (np.sin(t) - 0.8 + track_id, 0.3, 4 + t)
    return person(rotations, place, np.linspace(-1, 1, 10) * (1 - track_id), track_id)


def write(frames, stem, kinds=WRITERS, scene=SCENE):
    return write_all(iter(frames), [WRITERS[kind](stem, scene) for kind in kinds])
