"""Read CMU's ASF/AMC motion capture and carry it over to a body's 24 joints."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from feater_mm.errors import InputError
from feater_mm.geometry.rotations import align
from feater_mm.geometry.skeleton import JOINT_NAMES, NUM_ROTATIONS, PARENTS, POINT, bones
from feater_mm.synthetic.knees import calibrated_knees

HELD_OUT_SUBJECTS = ("02", "03", "17")
"""Never trained on, so that synthetic validation has people of its own."""

# Joint: the CMU bone that turns it. Names with a side are given without it.
_DRIVERS = {
    "pelvis": "root",
    "spine1": "lowerback",
    "spine2": "upperback",
    "spine3": "thorax",
    "neck": "upperneck",
    "head": "head",
    "hip": "femur",
    "knee": "tibia",
    "ankle": "foot",
    "foot": "foot",  # The toes' capture is mostly noise, and the fingers have none.
    "collar": "clavicle",
    "shoulder": "humerus",
    "elbow": "radius",
    "wrist": "wrist",
    "hand": "wrist",
}
_FRONT = (0.0, 0.0, 1.0)
_METRES_PER_UNIT = 0.0254 / 0.45


class Motion(NamedTuple):
    """One captured clip of F frames, y up."""

    rotations: Tensor  # (F, 24, 3, 3) local
    root_path: Tensor  # (F, 3) metres, at the subject's own size


class Bone(NamedTuple):
    """One bone of an ASF skeleton, in the frame of its rest pose."""

    parent: str
    direction: np.ndarray  # (3,)
    axes: np.ndarray  # (3, 3) the frame in which the bone's angles are given
    freedoms: list[int]  # which of x, y, z each number on a motion line turns about


def read_skeleton(path: Path) -> dict[str, Bone]:
    """The bones of an ASF file, parents first."""
    definitions, hierarchy = path.read_text("latin1").split(":bonedata")[1].split(":hierarchy")
    fields = {}
    for block in re.findall(r"begin(.*?)end\b", definitions, re.DOTALL):
        lines = {words[0]: words[1:] for words in map(str.split, block.splitlines()) if words}
        fields[lines["name"][0]] = lines
    skeleton = {"root": Bone("", np.zeros(3), np.eye(3), [0, 1, 2])}
    for parent, *children in filter(None, map(str.split, hierarchy.splitlines())):
        for name in children:
            bone = fields[name]
            axes = Rotation.from_euler("xyz", np.array(bone["axis"][:3], float), degrees=True)
            freedoms = ["xyz".index(freedom[1]) for freedom in bone.get("dof", [])]
            skeleton[name] = Bone(
                parent, np.array(bone["direction"], float), axes.as_matrix(), freedoms
            )
    return skeleton


def read_motion(path: Path, skeleton: dict[str, Bone], rest: Tensor) -> Motion:
    """An AMC file, carried over to a body whose points at rest are ``rest`` (P, 3)."""
    rows: dict[str, list[list[str]]] = {name: [] for name in skeleton}
    for name, *numbers in filter(None, map(str.split, path.read_text("latin1").splitlines())):
        if name in rows:
            rows[name].append(numbers)
    world: dict[str, np.ndarray] = {}
    for name, bone in skeleton.items():
        angles = np.zeros((len(rows["root"]), 3))
        if bone.freedoms:
            angles[:, bone.freedoms] = np.array(rows[name], float)[:, -3:]
        local = (
            bone.axes @ Rotation.from_euler("xyz", angles, degrees=True).as_matrix() @ bone.axes.T
        )
        world[name] = world[bone.parent] @ local if bone.parent else local
    root_path = np.array(rows["root"], float)[:, :3] * _METRES_PER_UNIT
    return Motion(retarget(world, skeleton, rest), rest.new_tensor(root_path))


def retarget(world: dict[str, np.ndarray], skeleton: dict[str, Bone], rest: Tensor) -> Tensor:
    """Local rotations (F, 24, 3, 3), from each bone's ``world`` rotation (F, 3, 3) from rest."""
    rest_bones, front = bones(rest), rest.new_tensor(_FRONT)
    turned = []
    for name in JOINT_NAMES[:NUM_ROTATIONS]:
        side, _, part = name.rpartition("_")
        driver = side[:1] + _DRIVERS[part]
        # CMU's rest pose splays the legs and rolls the arms, so limbs are matched to it first.
        match = torch.eye(3)
        if part in ("hip", "knee"):
            direction = rest.new_tensor(skeleton[driver].direction)
            match = align(rest_bones[POINT[name]], front, direction, front)
        elif part in ("shoulder", "elbow", "wrist", "hand"):
            forearm = skeleton[side[0] + "radius"]
            bends_to = rest.new_tensor(np.cross(forearm.axes[:, 0], forearm.direction))
            direction = rest.new_tensor(forearm.direction)
            match = align(rest_bones[POINT[f"{side}_elbow"]], front, direction, bends_to)
        elif part in ("ankle", "foot"):
            shin = rest.new_tensor(skeleton[side[0] + "tibia"].direction)
            match = align(rest.new_tensor([0, -1, 0]), front, shin, front)
        turned.append(rest.new_tensor(world[driver]) @ match)
    rotations = torch.stack(turned, 1)
    rotations[:, 1:] = rotations[:, PARENTS[1:NUM_ROTATIONS]].mT @ rotations[:, 1:]
    return rotations


def load_motions(folder: Path, rest: Tensor, held_out: bool = False) -> list[Motion]:
    """Every clip of the training subjects, or of the held-out ones, with calibrated knees."""
    clips: list[Motion] = []
    for asf in _skeleton_files(folder, HELD_OUT_SUBJECTS, held_out):
        path, own = asf, []
        try:
            skeleton = read_skeleton(asf)
            for path in sorted(asf.parent.glob(f"{asf.stem}_*.amc")):
                own.append(read_motion(path, skeleton, rest))
        except (ValueError, KeyError, IndexError) as error:
            raise InputError(f"{path}: not CMU motion capture ({error!r}).") from error
        calibrated = calibrated_knees([clip.rotations for clip in own], rest)
        clips += map(Motion, calibrated, (clip.root_path for clip in own), strict=True)
    if not clips:
        subjects = f"{'' if held_out else 'other than '}{', '.join(HELD_OUT_SUBJECTS)}"
        raise InputError(
            f"{folder}: expected files such as 01/01.asf and 01/01_01.amc, of subjects {subjects}. "
            "Download them from http://mocap.cs.cmu.edu."
        )
    return clips


def _skeleton_files(folder: Path, subjects: Collection[str], wanted: bool) -> list[Path]:
    return [asf for asf in sorted(folder.rglob("[!.]*.asf")) if (asf.stem in subjects) == wanted]
