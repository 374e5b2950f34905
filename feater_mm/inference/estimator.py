"""A pose model, loaded and accelerated: a picture and boxes in, people out."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import cv2
import numpy as np
import torch
from torch import Tensor

from feater_mm import zoo
from feater_mm.backends.choice import Chooser
from feater_mm.backends.network import Network
from feater_mm.body import Body
from feater_mm.crops import CropSettings, Cut, cut
from feater_mm.errors import InputError
from feater_mm.geometry.placement import place
from feater_mm.geometry.skeleton import COCO_POINTS, JOINT_NAMES, NUM_JOINTS, POINT_NAMES
from feater_mm.inference.deferred import build
from feater_mm.structures.camera import Camera
from feater_mm.structures.clip import ModelInfo
from feater_mm.structures.mesh_output import MeshOutput, unbiased_uv
from feater_mm.structures.person import Person

if TYPE_CHECKING:
    from feater_mm.inference.pose_model import PoseModel

_BATCH = 8  # people per forward pass; bounds the memory


class Crop(NamedTuple):
    """One person's input to the network. It holds nothing else of its picture."""

    inputs: Cut | dict[str, Any]  # for a 2D model, MMPose's ``inputs`` and ``data_samples``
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
        chooser: Chooser | None = None,
    ) -> None:
        entry = zoo.find_model(model)
        path, self.device, self.flip_test = weights or entry.require_weights(), device, flip_test
        pose_model = partial(build, "pose_model:PoseModel", entry, path, body, device, flip_test)
        packaged = entry.name if weights is None and body in (None, "open") else None
        self.network: Network[PoseModel] = Network(pose_model, device, packaged, weights)
        facts = self.network.facts
        keypoints, links = facts["keypoint_names"], list(map(tuple, facts["links"]))
        self.info = ModelInfo(entry.name, keypoints, keypoints, [], links)
        if "body" in facts:
            names = keypoints, list(POINT_NAMES), list(JOINT_NAMES)
            own = self.built.body_on_cpu() if self.network.is_built else Body(facts["body"])
            self.info = ModelInfo(entry.name, *names, links, own, facts["parametric"])
        self._crop = CropSettings(*facts["crop"]) if facts.get("crop") else None
        with torch.inference_mode():
            self.backend = (chooser or Chooser()).for_pose(self.network, self.info.body)

    @property
    def built(self) -> PoseModel:
        """MMPose's model, which a packaged one that is wholly compiled can do without."""
        return self.network.built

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
        inputs: list[Cut | dict[str, Any]] = []
        if self._crop:
            inputs += (cut(image, box, self._crop) for box in boxes)
        elif len(boxes):
            inputs += (
                self.built.cut(image, boxes) if self.info.body else self.built.pack(image, boxes)
            )
        return list(map(Crop, inputs, boxes, map(float, scores), repeat(camera)))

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
        packed = [cast(dict, crop.inputs) for crop in crops]
        found = self.built.keypoints(self.backend.as_model(), packed)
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
        intrinsics = np.array([crop.camera.intrinsics for crop in crops], np.float32)
        seen = map(torch.from_numpy, (points_img, centres.astype(np.float32), intrinsics))
        estimated = mesh.rotations, mesh.betas, mesh.points_cam, mesh.point_scores
        placed = self.backend.run(_placed, self.info.body, *estimated, *seen)
        rotations, translation, joints_cam, cam_from_crop = (part.numpy() for part in placed)
        columns: dict[str, Any] = {
            "keypoints": points_img[:, COCO_POINTS],
            "keypoint_scores": mesh.point_scores.numpy()[:, COCO_POINTS],
            "joints_cam": joints_cam,
            "intrinsics": intrinsics,
            "rotations": rotations,
            "betas": mesh.betas.numpy(),
            "translation": translation,
            "points_img": points_img,
            "point_scores": mesh.point_scores.numpy(),
        }
        if mesh.vertices.numel():  # OpenCV moves points ten times as fast as a matrix product.
            pairs = zip(mesh.vertices.numpy(), cam_from_crop, strict=True)
            columns["vertices_cam"] = [cv2.transform(own[None], move)[0] for own, move in pairs]
        return [
            Person(crop.box, crop.score, 0, **{name: rows[at] for name, rows in columns.items()})
            for at, crop in enumerate(crops)
        ]


def _placed(
    body: Body,
    rotations: Tensor,
    betas: Tensor,
    points_crop: Tensor,
    scores: Tensor,
    points_img: Tensor,
    centre_img: Tensor,
    intrinsics: Tensor,
) -> tuple[Tensor, ...]:
    """``Person``'s rotations, translation and joints, and the move (B, 3, 4) from the crop."""
    placement = place(points_crop, points_img, scores, centre_img, intrinsics)
    return (
        torch.cat([placement.rotation[:, None] @ rotations[:, :1], rotations[:, 1:]], 1),
        # smplx turns the body about its rest pelvis, and leaves the pelvis there.
        placement.pelvis_cam - body.rest_points(betas)[:, 0],
        placement.apply(points_crop[:, :NUM_JOINTS]),
        torch.cat([placement.rotation, placement.pelvis_cam[..., None]], 2),
    )
