"""Posed people with every label, made with NumPy and SciPy alone: nothing of the package."""

from types import SimpleNamespace

import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial.transform import Rotation

WIDTH, HEIGHT = 320, 280
INTRINSICS = np.array([[500.0, 0, 165], [0, 500, 135], [0, 0, 1]])
PARENTS = [-1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19, 20, 21]
CHILDREN = [3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 27, 28, 15, 16, 17, 24, 18, 19, 20, 21, 22, 23, 25, 26]
LEAVES = [411, 2445, 5905, 3216, 6617]


def pixels(points):
    return (points @ INTRINSICS.T)[..., :2] / points[..., 2:]


def skin(model, pose, betas):
    """SMPL's formula: vertices, 29 joints and the 29 rest joints."""
    shaped = model["v_template"] + model["shapedirs"][..., :10] @ betas
    rest = model["J_regressor"] @ shaped
    local = Rotation.from_rotvec(pose).as_matrix()
    turned, joints = [local[0]], [rest[0]]
    for joint, parent in list(enumerate(PARENTS))[1:]:
        turned.append(turned[parent] @ local[joint])
        joints.append(joints[parent] + turned[parent] @ (rest[joint] - rest[parent]))
    corrected = shaped + model["posedirs"] @ (local[1:] - np.eye(3)).ravel()
    vertices = sum(
        model["weights"][:, [j]] * ((corrected - rest[j]) @ turned[j].T + joints[j])
        for j in range(24)
    )
    return vertices, np.vstack([joints, vertices[LEAVES]]), np.vstack([rest, shaped[LEAVES]])


def twist_angles(pose, rest):
    """What remains of each rotation after the shortest one that moves its bone alike."""
    angles = []
    for joint in range(1, 24):
        bone, rotation = rest[CHILDREN[joint]] - rest[joint], Rotation.from_rotvec(pose[joint])
        swing = Rotation.align_vectors([rotation.apply(bone)], [bone])[0]
        angles.append((swing.inv() * rotation).as_rotvec() @ bone / np.linalg.norm(bone))
    return np.array(angles)


def make_crowd(smpl, count, gender="NEUTRAL", seed=0):
    rng = np.random.default_rng(seed)
    model, regressor = (
        dict(np.load(smpl / f"SMPL_{gender}.npz")),
        np.load(smpl / "J_regressor_h36m.npy"),
    )
    crowd = []
    for _ in range(count):
        pose, betas = rng.normal(0, 0.25, (24, 3)), rng.normal(0, 0.7, 10)
        pose[0] = Rotation.from_euler("yx", [rng.uniform(-1, 1), np.pi]).as_rotvec()
        translation = rng.uniform((-0.2, 0.1, 5), (0.2, 0.25, 5.6))
        vertices, joints, rest = skin(model, pose, betas)
        vertices, joints = vertices + translation, joints + translation
        outline = pixels(vertices)
        crowd.append(
            SimpleNamespace(
                pose=pose,
                betas=betas,
                translation=translation,
                rest_pelvis=rest[0],
                vertices=vertices,
                joints=joints,
                h36m=regressor @ vertices,
                twists=twist_angles(pose, rest),
                box=np.concatenate([outline.min(0), outline.max(0)]),
            )
        )
    return crowd


def save_picture(person, path):
    """A stick figure with a colour per bone."""
    picture = Image.new("RGB", (WIDTH, HEIGHT), (90, 100, 90))
    at, draw = pixels(person.joints), ImageDraw.Draw(picture)
    for joint, child in [*enumerate(CHILDREN), (0, 1), (0, 2), (9, 13), (9, 14)]:
        colour = tuple(np.random.default_rng(child).integers(256, size=3).tolist())
        draw.line([*at[joint], *at[child]], colour, width=6)
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.save(path)
