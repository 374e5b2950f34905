"""All tracks as skinned, animated characters, and the camera, in one binary glTF 2.0 file."""

import json
import math
import struct
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from feater_mm.body import Body
from feater_mm.geometry.camera import UPRIGHT_FROM_CAM
from feater_mm.geometry.skeleton import NUM_ROTATIONS, PARENTS
from feater_mm.outputs.rig import BONE_NAMES, Rig
from feater_mm.outputs.target import Target
from feater_mm.render.overlay import person_colour
from feater_mm.render.raster import vertex_normals
from feater_mm.structures.camera import Camera
from feater_mm.structures.clip import Clip
from feater_mm.utils.atomic import atomic_write

_COMPONENT_TYPES = {"uint8": 5121, "uint32": 5125, "float32": 5126}
_TYPES = {(): "SCALAR", (3,): "VEC3", (4,): "VEC4", (4, 4): "MAT4"}
_VERTICES, _INDICES = 34962, 34963
_INFLUENCES = 4  # what every engine supports


class _Document:
    """glTF's lists, and the one buffer behind them."""

    def __init__(self) -> None:
        self.lists: dict[str, list[dict]] = defaultdict(list)
        self.buffer = bytearray()

    def add(self, kind: str, **fields: Any) -> int:
        self.lists[kind].append(fields)
        return len(self.lists[kind]) - 1

    def array(self, values: Any, dtype: str = "float32", target: int | None = None) -> int:
        values = np.ascontiguousarray(values, dtype)
        where = {"byteOffset": len(self.buffer), "byteLength": values.nbytes}
        view = self.add("bufferViews", buffer=0, **where, **({"target": target} if target else {}))
        self.buffer += values.tobytes()
        rows = values.reshape(len(values), -1)
        return self.add(
            "accessors",
            bufferView=view,
            componentType=_COMPONENT_TYPES[dtype],
            count=len(values),
            type=_TYPES[values.shape[1:]],
            min=rows.min(0).tolist(),
            max=rows.max(0).tolist(),
        )

    def sampler(self, keys: int, values: np.ndarray, interpolation: str = "LINEAR") -> dict:
        return {"input": keys, "output": self.array(values), "interpolation": interpolation}

    def encode(self, generator: str) -> bytes:
        if self.buffer:
            self.add("buffers", byteLength=len(self.buffer))
        asset = {"version": "2.0", "generator": generator}
        text = json.dumps({"asset": asset, "scene": 0, **self.lists}).encode()
        parts: dict[bytes, Any] = {b"JSON": text + b" " * (-len(text) % 4), b"BIN\0": self.buffer}
        chunks = b"".join(
            struct.pack("<I4s", len(part), kind) + part for kind, part in parts.items() if part
        )
        return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


def _shared_arrays(document: _Document, body: Body) -> tuple[int, dict[str, int]]:
    weights, bones = (part.cpu().numpy() for part in body.skin_weights.topk(_INFLUENCES))
    skin = {
        "JOINTS_0": document.array(bones * (weights > 0), "uint8", _VERTICES),
        "WEIGHTS_0": document.array(weights / weights.sum(1, keepdims=True), target=_VERTICES),
    }
    return document.array(body.faces.ravel(), "uint32", _INDICES), skin


def _character(
    document: _Document, rig: Rig, body: Body, shared: tuple[int, dict[str, int]]
) -> list[int]:
    """Adds a rig and its mesh. Returns the nodes of the armature, the mesh and then the bones."""
    name, first = f"person_{rig.track_id}", len(document.lists["nodes"])
    for joint, offset in enumerate(rig.offsets[:NUM_ROTATIONS]):
        children = [first + child for child in range(NUM_ROTATIONS) if PARENTS[child] == joint]
        document.add(
            "nodes",
            name=BONE_NAMES[joint],
            translation=offset.tolist(),
            **({"children": children} if children else {}),
        )
    bones = list(range(first, first + NUM_ROTATIONS))
    unbind = np.tile(np.eye(4), (NUM_ROTATIONS, 1, 1))
    unbind[:, 3, :3] = -rig.rest[:NUM_ROTATIONS]  # glTF stores columns first.
    skin = document.add(
        "skins", name=name, joints=bones, inverseBindMatrices=document.array(unbind)
    )

    colour = [*(person_colour(rig.track_id) ** 2.2).tolist(), 1]
    surface = {"baseColorFactor": colour, "metallicFactor": 0, "roughnessFactor": 0.7}
    normals = vertex_normals(rig.vertices, body.faces)
    normals[np.linalg.norm(normals, axis=1) < 0.999] = (0, 1, 0)  # vertices without a face
    shape = {"POSITION": rig.vertices, "NORMAL": normals}
    primitive = {
        "attributes": {key: document.array(a, target=_VERTICES) for key, a in shape.items()}
        | shared[1],
        "indices": shared[0],
        "material": document.add("materials", name=name, pbrMetallicRoughness=surface),
    }
    mesh = document.add("meshes", name=name, primitives=[primitive])
    armature = document.add("nodes", name=name, children=[first])
    return [armature, document.add("nodes", name=f"{name}_mesh", mesh=mesh, skin=skin), *bones]


def _quaternions(rotations: np.ndarray) -> np.ndarray:
    """q and -q are one rotation (T, ..., 3, 3), but some engines go the long way between them."""
    turns = Rotation.from_matrix(rotations.reshape(-1, 3, 3)).as_quat()
    turns = turns.reshape(*rotations.shape[:-2], 4)
    turns[1:] *= np.where((turns[1:] * turns[:-1]).sum(-1) < 0, -1, 1).cumprod(0)[..., None]
    return turns


def _camera(
    document: _Document, camera: Camera, times: np.ndarray, name: str
) -> tuple[int, list[tuple[int, str, dict]]]:
    """A camera's node and curves. glTF cannot animate a zoom, so the lens is the median one."""
    assert camera.world_from_cam is not None
    (width, height), poses = camera.size, camera.world_from_cam
    focal = np.median(camera.intrinsics_at(np.arange(len(times)))[:, 1, 1])
    lens = {"yfov": 2 * math.atan(height / 2 / focal), "aspectRatio": width / height, "znear": 0.05}
    turns = _quaternions(poses[:, :3, :3] @ UPRIGHT_FROM_CAM.numpy())  # glTF's looks along -z.
    paths = {"rotation": turns, "translation": poses[:, :3, 3]}
    node = document.add(
        "nodes",
        name=name,
        camera=document.add("cameras", name=name, type="perspective", perspective=lens),
        **{path: values[0].tolist() for path, values in paths.items()},
    )
    if not np.ptp(poses, axis=0).any():
        return node, []
    keys = document.array(times - times[0])
    return node, [(node, path, document.sampler(keys, values)) for path, values in paths.items()]


def _curves(
    document: _Document, rig: Rig, bones: list[int], times: np.ndarray
) -> list[tuple[int, str, dict]]:
    """Each animated node, its property and its sampler."""
    sampler = document.sampler
    own = times[(times >= rig.times[0]) & (times <= rig.times[-1])]
    rotations, pelvis = rig.at(own)
    turns = _quaternions(rotations)
    keys = document.array(own - times[0])
    curves = [(bone, "rotation", sampler(keys, turns[:, j])) for j, bone in enumerate(bones)]
    curves.append((bones[0], "translation", sampler(keys, pelvis)))

    # glTF cannot hide a node, so an absent person shrinks to a speck.
    following = np.searchsorted(rig.times, times).clip(max=len(rig.times) - 1)
    present = np.isin(times, rig.times) | (np.isin(times, own) & ~rig.resumes[following])
    if not present.all():
        changes = np.flatnonzero(np.diff(present, prepend=~present[0]))
        scales = np.where(present[changes, None], np.ones(3), 1e-4)
        # Just before its frame, so that rounding never hides a frame that shows the person.
        keys = document.array((times[changes] - times[0] - 5e-5).clip(0))
        curves.append((bones[0], "scale", sampler(keys, scales, "STEP")))
    return curves


def write(clip: Clip, target: Target) -> Path:
    """Keys are at the frames' own times, counted from the first."""
    document, body, roots, curves = _Document(), clip.model.body, [], []
    assert body is not None
    if clip.tracks:
        shared = _shared_arrays(document, body)
        for rig in (Rig.of(clip, track) for track in clip.tracks):
            armature, mesh, *bones = _character(document, rig, body, shared)
            roots += [armature, mesh]
            curves += _curves(document, rig, bones, clip.times)
        for at, camera in enumerate(c for c in clip.cameras if min(c.size)):
            node, own = _camera(document, camera, clip.times, f"camera_{at}" if at else "camera")
            roots, curves = roots + [node], curves + own
        channels = [
            {"sampler": index, "target": {"node": node, "path": path}}
            for index, (node, path, _) in enumerate(curves)
        ]
        samplers = [sampler for _, _, sampler in curves]
        document.add("animations", name="motion", channels=channels, samplers=samplers)
    document.add("scenes", **({"nodes": roots} if roots else {}))
    with atomic_write(target.path("glb")) as file:
        file.write(document.encode(clip.source))
    return target.path("glb")
