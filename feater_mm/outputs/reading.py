"""Load a saved JSON or npz back into a clip, whichever version wrote it."""

import itertools
import json
import zipfile
from collections.abc import Iterator
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from feater_mm.body import Body
from feater_mm.errors import InputError
from feater_mm.geometry.skeleton import NUM_JOINTS, NUM_ROTATIONS, bones
from feater_mm.motion.floor import find_floor
from feater_mm.outputs.header import FORMAT_VERSION, calibrated_camera
from feater_mm.structures.camera import Camera
from feater_mm.structures.clip import Clip, ModelInfo
from feater_mm.structures.person import Frame, Person
from feater_mm.structures.recorder import record
from feater_mm.structures.track import Track

_OTHER_BODY = 0.015  # metres by which bones' lengths may differ, on average; DC-GNet's do a little
_FREE_MESH = 1e-4  # metres from the skinned body, past which vertices are not its own
_PERSON_FIELDS = [field.name for field in fields(Person)]
_NO_IMAGE = np.empty((0, 0, 3), np.uint8)

Document = dict[str, Any]  # the JSON's layout, which an npz is read into


def load_clip(path: str | Path, body: str | Path | Body = "open") -> Clip:
    """The clip in a ``.json`` or ``.npz`` of ``feater infer``.

    Args:
        body: The one that made it. A JSON has no vertices, so a free mesh such as DC-GNet's comes
            back as the body in its pose.
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    try:
        if zipfile.is_zipfile(path):
            with np.load(path) as archive:
                return find_floor(_clip(_npz_document(archive), body, path))
        return find_floor(_clip(json.loads(path.read_bytes()), body, path))
    except (
        *(ValueError, LookupError, TypeError, AttributeError, RuntimeError),
        *(EOFError, zipfile.BadZipFile),
    ) as error:
        raise InputError(f"{path}: expected a .json or .npz that `feater infer` wrote.") from error


def _clip(document: Document, body: str | Path | Body, path: Path) -> Clip:
    if document["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path}: written by a later version of this package.")
    frames = document["frames"]
    if not frames:
        raise InputError(f"{path}: has no frames.")
    first = next((_person(row) for frame in frames for row in frame["people"]), None)
    camera, model = _camera(document, first), _model(document, body)
    vertices = itertools.repeat(None)
    if first and model.body:
        if not _is_of(model.body, model.track_of(first, 0)):
            raise InputError(f"{path}: made with another body. Give that one as --body.")
        if "vertices" in document:
            skinned = model.person_of(model.track_of(first, 0), 0, camera).vertices_cam
            if np.abs(next(document["vertices"]()) - skinned).max() > _FREE_MESH:
                model, vertices = replace(model, parametric=False), document["vertices"]()

    def read(frame: Document) -> Frame:
        people = [replace(_person(row), vertices_cam=next(vertices)) for row in frame["people"]]
        return Frame(int(frame["index"]), float(frame["time"]), people, _NO_IMAGE, camera)

    clip = record(
        map(read, frames),
        model,
        is_video=bool(document.get("is_video", len(frames) > 1 or frames[0]["index"])),
        complete=bool(document.get("complete", True)),
        source=str(document.get("source", Clip.source)),
        slow_motion=float(document.get("slow_motion", 1)),
    )
    if not (np.diff(clip.times) > 0).all():
        raise InputError(f"{path}: its frames are not in the order of their times.")
    if "world_from_cam" in frames[0]:
        poses = np.array([frame["world_from_cam"] for frame in frames], float).reshape(-1, 4, 4)
        clip = replace(clip, cameras=(replace(camera, world_from_cam=poses),))
    if "intrinsics" in frames[0]:
        zoom = np.array([frame["intrinsics"][0][0] for frame in frames]) / camera.focal
        if np.abs(zoom - 1).max() > 1e-6:
            clip = replace(clip, cameras=(replace(clip.camera, zoom=zoom),))
    if "cameras" in document:
        cameras = (calibrated_camera(entry, len(frames)) for entry in document["cameras"])
        clip = replace(clip, cameras=tuple(cameras))
    if document.get("in_place"):
        clip = replace(clip, tracks=tuple(_with_travel(t, clip, frames) for t in clip.tracks))
    cuts = np.flatnonzero(np.isin(clip.indices, document.get("cuts", [])))
    return replace(clip, cuts=tuple(cuts.tolist()))


def _with_travel(track: Track, clip: Clip, frames: list[Document]) -> Track:
    """The travel is what the saved world coordinates lack."""
    rows = (row for at in track.frames for row in frames[at]["people"])
    saved = [row["joints_world"][0] for row in rows if row["track_id"] == track.track_id]
    return replace(track, travel=clip.in_world(track).joints[:, 0] - np.array(saved))


def _person(row: Document) -> Person:
    known = {name: row[name] for name in _PERSON_FIELDS if row.get(name) is not None}
    arrays: Document = {name: np.asarray(value, np.float32) for name, value in known.items()}
    return Person(**{**arrays, "score": float(row["score"]), "track_id": int(row["track_id"])})


def _model(document: Document, body: str | Path | Body) -> ModelInfo:
    keypoint_names, joint_names = document["keypoint_names"], document["joint_names"]
    return ModelInfo(
        document.get("model", "unknown"),
        keypoint_names,
        document.get("point_names") or keypoint_names,
        joint_names,
        [(a, b) for a, b in document.get("links", [])],
        (body if isinstance(body, Body) else Body(body)) if joint_names else None,
    )


def _camera(document: Document, first: Person | None) -> Camera:
    if "focal" in document:
        width, height = document["image_size"]
        return Camera.from_focal((width, height), document["focal"], document["focal_source"])
    if first is None or first.intrinsics is None:
        return Camera((0, 0), np.eye(3, dtype=np.float32), "unknown")
    width, height = (round(2 * float(centre) + 1) for centre in first.intrinsics[:2, 2])
    return Camera((width, height), first.intrinsics, "unknown")


def _is_of(body: Body, track: Track) -> bool:
    assert track.poses is not None
    rest = body.rest_points(torch.tensor(track.poses.betas))
    posed = torch.tensor(track.poses.joints).view(-1, NUM_JOINTS, 3)
    differences = bones(rest).norm(dim=-1) - bones(posed).norm(dim=-1)
    return bool(differences.abs().mean() < _OTHER_BODY)


def _npz_document(archive: Any) -> Document:
    arrays = {name: archive[name] for name in archive.files if name != "vertices_cam"}
    rows = {name: arrays.pop(name) for name in _PERSON_FIELDS if name in arrays}
    row_indices, row_times = arrays.pop("frame_index"), arrays.pop("time")
    if "body_pose" in arrays and len(row_indices):
        pose = np.hstack([arrays.pop("global_orient"), arrays.pop("body_pose")]).reshape(-1, 3)
        rows["rotations"] = Rotation.from_rotvec(pose).as_matrix().reshape(-1, NUM_ROTATIONS, 3, 3)
    if "frame_indices" in arrays:
        indices, times = arrays.pop("frame_indices"), arrays.pop("frame_times")
    elif len(row_indices):  # Version 0.1 left out the frames that show nobody.
        indices = np.arange(row_indices[0], row_indices[-1] + 1)
        times = np.interp(indices, row_indices, row_times)
    else:
        indices, times = [0], [0.0]
    frames: dict[int, Document] = {
        index: {"index": index, "time": time, "people": []}
        for index, time in zip(indices, times, strict=True)
    }
    for at, index in enumerate(row_indices):
        frames[index]["people"].append({name: column[at] for name, column in rows.items()})
    for key, name in (("world_from_cam", "world_from_cam"), ("intrinsics", "frame_intrinsics")):
        for frame, matrix in zip(frames.values(), arrays.pop(name, ()), strict=False):
            frame[key] = matrix
    derived = {"transl", "transl_world", "global_orient_world", "faces"}
    document = {name: arrays[name].tolist() for name in arrays.keys() - derived}
    document |= {"source": arrays["source"].item().decode(), "frames": list(frames.values())}
    if "cameras" in document:
        document["cameras"] = json.loads(document["cameras"])
    if "vertices_cam" in archive.files:
        document["vertices"] = lambda: _rows_of(archive.zip, "vertices_cam.npy")
    return document


def _rows_of(archive: zipfile.ZipFile, name: str) -> Iterator[np.ndarray]:
    """One at a time, where ``np.load`` would read gigabytes at once."""
    with archive.open(name) as member:
        np.lib.format.read_magic(member)
        (count, *shape), _, dtype = np.lib.format.read_array_header_1_0(member)
        for _ in range(count):
            content = member.read(int(np.prod(shape)) * dtype.itemsize)
            yield np.frombuffer(content, dtype).reshape(shape)
