"""A small skeleton and motion in CMU's file format."""

from itertools import pairwise

import numpy as np

SPINE = ["root", "lowerback", "upperback", "thorax", "lowerneck", "upperneck", "head"]


def write_subject(folder, subject, frames):
    """``frames`` is a list of {bone: degrees}; other bones stay at rest."""
    bones = {name: (parent, "0 1 0", "0 0 0", "rx ry rz") for parent, name in pairwise(SPINE)}
    for side, sign in (("l", 1), ("r", -1)):
        down, out = f"{0.34202 * sign} -0.939693 0", f"{sign} 0 0"
        leg, arm = f"0 0 {20 * sign}", f"180 {-30 * sign} {-90 * sign}"
        bones |= {
            f"{side}hipjoint": ("root", down, "0 0 0", ""),
            f"{side}femur": (f"{side}hipjoint", down, leg, "rx ry rz"),
            f"{side}tibia": (f"{side}femur", down, leg, "rx"),
            f"{side}foot": (f"{side}tibia", "0 0 1", f"-90 0 {20 * sign}", "rx rz"),
            f"{side}clavicle": ("thorax", out, "0 0 0", "ry rz"),
            f"{side}humerus": (f"{side}clavicle", out, arm, "rx ry rz"),
            f"{side}radius": (f"{side}humerus", out, arm, "rx"),
            f"{side}wrist": (f"{side}radius", out, f"0 {90 * sign} {90 * sign}", "ry"),
        }
    skeleton = [":version 1.10", ":bonedata"]
    for name, (_, direction, axis, freedoms) in bones.items():
        skeleton += [
            "begin",
            f"name {name}",
            f"direction {direction}",
            "length 5",
            f"axis {axis} XYZ",
        ]
        skeleton += [f"dof {freedoms}", "end"] if freedoms else ["end"]
    skeleton += [
        ":hierarchy",
        "begin",
        *(f"{bone[0]} {name}" for name, bone in bones.items()),
        "end",
    ]

    sizes = {"root": 6} | {name: len(bone[3].split()) for name, bone in bones.items() if bone[3]}
    motion = [":FULLY-SPECIFIED", ":DEGREES"]
    for number, frame in enumerate(frames, 1):
        motion.append(str(number))
        motion += [
            f"{name} {' '.join(map(str, frame.get(name, np.zeros(n))))}"
            for name, n in sizes.items()
        ]
    (folder / subject).mkdir(parents=True)
    (folder / subject / f"{subject}.asf").write_text("\n".join(skeleton))
    (folder / subject / f"{subject}_01.amc").write_text("\n".join(motion))


WALK = [
    {
        "lfemur": (-swing, 0, -20),
        "rfemur": (swing, 0, 20),
        "ltibia": (20,),
        "lradius": (40 + swing,),
    }
    for swing in range(-30, 31, 5)
]
