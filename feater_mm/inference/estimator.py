"""A pose model, loaded and accelerated: a picture and boxes in, people out."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from mmengine import DefaultScope
from mmengine.dataset import Compose, pseudo_collate
from mmpose.apis.inference import dataset_meta_from_config
from mmpose.registry import MODELS

from feater_mm import zoo
from feater_mm.backends import Runtime
from feater_mm.backends.choice import choose_backend
from feater_mm.backends.compiled import Network
from feater_mm.backends.eager import Backend
from feater_mm.backends.folding import prepare
from feater_mm.body import Body
from feater_mm.errors import InputError
from feater_mm.geometry.placement import place
from feater_mm.geometry.skeleton import JOINT_NAMES, NUM_JOINTS, POINT_NAMES
from feater_mm.inference.loading import load_weights, read_config, read_weights
from feater_mm.media.images import read_image
from feater_mm.models.heads.mesh_head import is_mesh_model
from feater_mm.models.records import MeshOutput
from feater_mm.structures.camera import Camera
from feater_mm.structures.clip import ModelInfo
from feater_mm.structures.person import Person
from feater_mm.weights.files import WHERE_TO_GET_WEIGHTS
from feater_mm.weights.migration import migrate_config

SAMPLE_PHOTO = zoo.PACKAGE / "inference" / "data" / "person.jpg"
SAMPLE_BOX = np.array([12, 9, 228, 319], np.float32)
# As it is, loose, cut off below, and too tight. Rounding matters more where a model is unsure.
_REFRAMINGS = np.array(
    [(0, 0, 0, 0), (-40, -40, 40, 40), (0, 0, 0, -128), (30, 30, 0, 0)], np.float32
)
_BATCH = 8  # people per forward pass; bounds the memory


class Crop(NamedTuple):
    """One person's input to the network. It holds nothing else of its picture."""

    packed: dict  # MMPose's ``inputs`` and ``data_samples``
    box: np.ndarray  # (4,)
    score: float
    camera: Camera


class Estimator:
    """``Inferencer`` describes the arguments. It runs in plain PyTorch until ``accelerate``."""

    def __init__(
        self,
        model: str | Path,
        weights: str | Path | None,
        body: str | Path | None,
        device: torch.device,
        flip_test: bool = False,
    ) -> None:
        entry = zoo.find_model(model)
        weights = weights or entry.require_weights()
        config = read_config(entry.config)
        if "head" not in config.model:
            raise InputError(f"{model}: expected the config of a pose model. Is it a --detector?")
        config.model.test_cfg = {**(config.model.get("test_cfg") or {}), "flip_test": flip_test}
        if body is not None:
            if not is_mesh_model(config.model):
                raise InputError(f"{model} is a 2D model, and has no body.")
            config.model.head.mesh.body = str(body)
        stored = read_weights(weights)
        migrate_config(config, stored.state)
        with DefaultScope.overwrite_default_scope("mmpose"):
            estimator = MODELS.build(config.model)
            self._pipeline = Compose(config.test_dataloader.dataset.pipeline)
        self.model = load_weights(estimator, stored, WHERE_TO_GET_WEIGHTS)
        self.model.cfg = config
        self.model.dataset_meta = stored.meta.get("dataset_meta") or dataset_meta_from_config(
            config
        )
        self.device, self.flip_test = device, flip_test
        self.info = self._describe(entry.name)
        self._network = Network(self.model.to(device), config, self.sample_crops())
        prepare(self.model, self._network.example)
        self.backend: Backend = self._network.backend(Runtime("torch"))

    def _describe(self, name: str) -> ModelInfo:
        meta = self.model.dataset_meta
        keypoints, links = list(meta["keypoint_id2name"].values()), meta["skeleton_links"]
        if not is_mesh_model(self.model):
            return ModelInfo(name, keypoints, keypoints, [], links)
        mesh = self.model.head.mesh
        body: Body = deepcopy(mesh.body).requires_grad_(False)  # It stays on the CPU.
        names = keypoints, list(POINT_NAMES), list(JOINT_NAMES)
        return ModelInfo(name, *names, links, body, mesh.parametric)

    @torch.inference_mode()
    def accelerate(self, backend: str, precision: str) -> None:
        """Choose a backend and move to it."""
        self.backend = choose_backend(self._network, backend, precision)

    def sample_crops(self) -> torch.Tensor:
        """Eight normalised crops of a real person."""
        packed = self._pack(read_image(SAMPLE_PHOTO), SAMPLE_BOX + _REFRAMINGS)
        crops = self.model.data_preprocessor(pseudo_collate(packed))["inputs"]
        return torch.cat([crops, crops.flip(-1)])

    def _pack(self, image: np.ndarray, boxes: np.ndarray) -> list[dict]:
        picture = {**self.model.dataset_meta, "img": cv2.cvtColor(image, cv2.COLOR_RGB2BGR)}
        score = np.ones(1, np.float32)
        return [
            self._pipeline({**picture, "bbox": box[None], "bbox_score": score}) for box in boxes
        ]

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
        """Cut out each box, through the config's own pipeline."""
        rows = zip(self._pack(image, boxes), boxes, scores, strict=True) if len(boxes) else ()
        return [Crop(packed, box, float(score), camera) for packed, box, score in rows]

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
        samples = self.backend.as_model().test_step(pseudo_collate([c.packed for c in crops]))
        people = []
        for crop, found in zip(crops, (s.pred_instances for s in samples), strict=True):
            points, scores = found.keypoints[0], found.keypoint_scores[0]
            person = Person(crop.box, crop.score, 0, points, scores)
            people.append(replace(person, points_img=points, point_scores=scores))
        return people

    def _meshes(self, crops: Sequence[Crop], vertices: bool) -> list[Person]:
        assert self.info.body is not None
        batch = self.model.data_preprocessor(pseudo_collate([crop.packed for crop in crops]))
        samples = batch["data_samples"]
        output = self.backend(batch["inputs"], self.flip_test, vertices)
        mesh = MeshOutput(*(part.cpu() for part in output))  # the batch's one trip to the host
        found = self.model.head.unbatch(mesh, samples, self.flip_test)
        self.model.add_pred_to_datasample(found, None, samples)  # from the crops to the pictures
        keypoints, scores, points_img = (
            np.concatenate([one.get(name) for one in found])
            for name in ("keypoints", "keypoint_scores", "points_img")
        )
        centres = torch.tensor(np.array([sample.input_center for sample in samples])).float()
        intrinsics = torch.tensor(np.array([crop.camera.intrinsics for crop in crops]))
        placement = place(
            mesh.points_cam, torch.from_numpy(points_img), mesh.point_scores, centres, intrinsics
        )
        rotations = mesh.rotations.clone()
        rotations[:, 0] = placement.rotation @ rotations[:, 0]
        # smplx turns the body about its rest pelvis, and leaves the pelvis there.
        rest_pelvis = self.info.body.rest_points(mesh.betas)[:, 0]
        columns = {
            "keypoints": keypoints,
            "keypoint_scores": scores,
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
