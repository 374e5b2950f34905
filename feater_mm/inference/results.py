"""The files that ``feater infer`` writes for a picture."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from feater_mm.atomic import atomic_write
from feater_mm.inference.inferencer import Inferencer
from feater_mm.person import Person
from feater_mm.render.overlay import draw_meshes, draw_skeletons

FORMAT_VERSION = 1
_SHOWN_FROM_SCORE = 0.3


def write_json(path: Path, people: Sequence[Person], inferencer: Inferencer) -> None:
    """The people without their vertices, as a video of one frame."""
    names = [field.name for field in dataclasses.fields(Person) if field.name != "vertices_cam"]
    records = [
        {name: np.asarray(getattr(person, name)).tolist() for name in names} for person in people
    ]
    document = {
        "format_version": FORMAT_VERSION,
        "keypoint_names": inferencer.keypoint_names,
        "joint_names": inferencer.joint_names,
        "frames": [{"index": 0, "time": 0.0, "people": records}],
    }
    with atomic_write(path) as file:
        file.write(json.dumps(document).encode())


def write_overlay(
    path: Path, image: np.ndarray, people: Sequence[Person], inferencer: Inferencer
) -> None:
    """The picture with each person's mesh, or skeleton for a 2D model, as a JPEG."""
    if inferencer.faces is None:
        shown = [person.keypoint_scores > _SHOWN_FROM_SCORE for person in people]
        links = inferencer.model.dataset_meta["skeleton_links"]
        image = draw_skeletons(image, [person.keypoints for person in people], shown, links)
    elif people:
        meshes = [np.asarray(person.vertices_cam) for person in people]
        image = draw_meshes(image, meshes, inferencer.faces, np.asarray(people[0].intrinsics))
    with atomic_write(path) as file:
        Image.fromarray(image).save(file, "JPEG", quality=92)
