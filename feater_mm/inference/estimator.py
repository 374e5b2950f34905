"""A pose model, loaded and accelerated: a picture and boxes in, people out."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch

from feater_mm import zoo
from feater_mm.backends.choice import choose_backend
from feater_mm.backends.network import Network
from feater_mm.body import Body
from feater_mm.compat import noise
from feater_mm.crops import CropSettings, cut
from feater_mm.errors import InputError
from feater_mm.geometry.placement import place
from feater_mm.geometry.skeleton import COCO_POINTS, JOINT_NAMES, NUM_JOINTS, POINT_NAMES
from feater_mm.structures.camera import Camera
from feater_mm.structures.clip import ModelInfo
from feater_mm.structures.mesh_output import MeshOutput, unbiased_uv
from feater_mm.structures.person import Person
from feater_mm.utils.startup import importing

if TYPE_CHECKING:
    from feater_mm.inference.pose_model import PoseModel

_BATCH = 8  # people per forward pass; bounds the memory


@torch.inference_mode(False)
def _build(*arguments: Any) -> "PoseModel":
    with importing(), noise.silenced():
        from feater_mm.inference.pose_model import PoseModel
    return PoseModel(*arguments)


class Crop(NamedTuple):
    """One person's input to the network. It holds nothing else of its picture."""

    inputs: Any  # a ``Cut``; for a 2D model, MMPose's ``inputs`` and ``data_samples``
    box: np.ndarray  # (4,)
    score: float
    camera: Camera


class Estimator:
    """``Inferencer`` describes the arguments."""

    def __init__(
        self,
        model: str | Path,
        weights: str | Path | None,
        body: str | Path | None,
        device: torch.device,
        flip_test: bool = False,
        backend: str = "torch",
        precision: str = "full",
    ) -> None:
        entry = zoo.find_model(model)
        path, self.device, self.flip_test = weights or entry.require_weights(), device, flip_test
        build = self._build = cache(partial(_build, entry, path, body, device, flip_test))
        packaged = entry.name if weights is None and body in (None, "open") else None
        self.network = Network(lambda: build().source, device, packaged, weights)
        facts = self.network.remembered("facts", lambda: self.built.describe())
        keypoints, links = facts["keypoint_names"], list(map(tuple, facts["links"]))
        self.info = ModelInfo(entry.name, keypoints, keypoints, [], links)
        if "body" in facts:
            names = keypoints, list(POINT_NAMES), list(JOINT_NAMES)
            self.info = ModelInfo(
                entry.name, *names, links, Body(facts["body"]), facts["parametric"]
            )
        self._crop = facts.get("crop") and CropSettings(*facts["crop"])
        with torch.inference_mode():
            self.backend = choose_backend(self.network, self.info.body, backend, precision)

    @property
    def built(self) -> "PoseModel":
        """MMPose's model, which a packaged one that is wholly compiled can do without."""
        return self._build()

    def sample_crops(self) -> torch.Tensor:
        """Eight normalised crops of a real person."""
        return self.built.source.example

    def __call__(
        self,
        image: np.ndarray,
        boxes: np.ndarray,
        scores: np.ndarray,
        camera: Camera,
        vertices: bool = True,
    ) -> list[Person]:
        """One person for each box (N, 4) in an RGB picture, numbered in order."""
        return self.estimate(self.crop(image, boxes, scores, camera), vertices)

    def crop(
        self, image: np.ndarray, boxes: np.ndarray, scores: np.ndarray, camera: Camera
    ) -> list[Crop]:
        """Cut out each box, as the config's test pipeline does."""
        inputs: list
        if self._crop or not len(boxes):
            inputs = [cut(image, box, self._crop) for box in boxes]
        else:
            inputs = (self.built.cut if self.info.body else self.built.pack)(image, boxes)
        rows = zip(inputs, boxes, scores, strict=True)
        return [Crop(own, box, float(score), camera) for own, box, score in rows]

    @torch.inference_mode()
    def estimate(self, crops: Sequence[Crop], vertices: bool = True) -> list[Person]:
        """One person for each crop, numbered in order. The crops may be of different pictures.

        Without ``vertices``, nobody is skinned whose parameters can give them later.
        """
        run = partial(self._meshes, vertices=vertices) if self.info.body else self._keypoints
        starts = range(0, len(crops), _BATCH)
        people = [person for start in starts for person in run(crops[start : start + _BATCH])]
        for person in people:
            if not all(np.isfinite(v).all() for v in vars(person).values() if v is not None):
                raise InputError(
                    f"The estimate for the box {person.box.round().tolist()} is not a number. The "
                    "weights may be damaged, or may need --precision full."
                )
        return [replace(person, track_id=index) for index, person in enumerate(people)]

    def _keypoints(self, crops: Sequence[Crop]) -> list[Person]:
        found = self.built.keypoints(self.backend.as_model(), [crop.inputs for crop in crops])
        people = []
        for crop, (points, scores) in zip(crops, found, strict=True):
            person = Person(crop.box, crop.score, 0, points, scores)
            people.append(replace(person, points_img=points, point_scores=scores))
        return people

    def _meshes(self, crops: Sequence[Crop], vertices: bool) -> list[Person]:
        assert self.info.body is not None
        pixels, centres, scales = map(np.stack, zip(*(crop.inputs for crop in crops), strict=True))
        output = self.backend(torch.from_numpy(pixels).to(self.device), self.flip_test, vertices)
        mesh = MeshOutput(*(part.cpu() for part in output))  # the batch's one trip to the host
        uv = unbiased_uv(mesh, pixels.shape[3], self.flip_test)
        points_img = (uv * scales[:, None] + centres[:, None]).astype(np.float32)
        intrinsics = torch.tensor(np.array([crop.camera.intrinsics for crop in crops]))
        seen = torch.from_numpy(points_img), mesh.point_scores, torch.from_numpy(centres).float()
        placement = place(mesh.points_cam, *seen, intrinsics)
        rotations = mesh.rotations.clone()
        rotations[:, 0] = placement.rotation @ rotations[:, 0]
        # smplx turns the body about its rest pelvis, and leaves the pelvis there.
        rest_pelvis = self.info.body.rest_points(mesh.betas)[:, 0]
        columns = {
            "keypoints": points_img[:, COCO_POINTS],
            "keypoint_scores": mesh.point_scores.numpy()[:, COCO_POINTS],
            "joints_cam": placement.apply(mesh.points_cam[:, :NUM_JOINTS]).numpy(),
            "intrinsics": intrinsics.numpy(),
            "rotations": rotations.numpy(),
            "betas": mesh.betas.numpy(),
            "translation": (placement.pelvis_cam - rest_pelvis).numpy(),
            "points_img": points_img,
            "point_scores": mesh.point_scores.numpy(),
        }
        if mesh.vertices.numel():
            columns["vertices_cam"] = placement.apply(mesh.vertices).numpy()
        return [
            Person(crop.box, crop.score, 0, **{name: rows[at] for name, rows in columns.items()})
            for at, crop in enumerate(crops)
        ]
