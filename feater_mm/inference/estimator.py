"""A pose model, loaded and accelerated: a picture and boxes in, people out."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmcv.cnn import fuse_conv_bn
from mmengine import DefaultScope
from mmengine.dataset import Compose, pseudo_collate
from mmpose.apis.inference import dataset_meta_from_config
from mmpose.registry import MODELS
from mmpose.structures import PoseDataSample

from feater_mm import zoo
from feater_mm.backends.cache import folder_for
from feater_mm.backends.choice import choose_backend
from feater_mm.errors import InputError
from feater_mm.geometry.placement import place_prediction
from feater_mm.geometry.skeleton import NUM_JOINTS
from feater_mm.inference.loading import load_weights, read_config
from feater_mm.media.images import read_image
from feater_mm.structures.person import Person
from feater_mm.weights.files import WHERE_TO_GET_WEIGHTS

SAMPLE_PHOTO = zoo.PACKAGE / "inference" / "data" / "person.jpg"
SAMPLE_BOX = np.array([12, 9, 228, 319], np.float32)
# As it is, loose, cut off below, and too tight. Rounding matters more where a model is unsure.
_REFRAMINGS = np.array(
    [(0, 0, 0, 0), (-40, -40, 40, 40), (0, 0, 0, -128), (30, 30, 0, 0)], np.float32
)
_BATCH = 8  # people per forward pass; bounds the memory


class Estimator:
    """``Inferencer`` describes the arguments. It runs in plain PyTorch until ``accelerate``."""

    def __init__(
        self,
        model: str | Path,
        weights: str | Path | None,
        body: str | Path | None,
        device: torch.device,
        flip_test: bool = False,
        focal: float | None = None,
    ) -> None:
        entry = zoo.find_model(model)
        weights = weights or entry.require_weights()
        config = read_config(entry.config)
        if "head" not in config.model:
            raise InputError(f"{model}: expected the config of a pose model. Is it a --detector?")
        config.model.test_cfg = {**(config.model.get("test_cfg") or {}), "flip_test": flip_test}
        if body is not None:
            if "mesh" not in config.model.head:
                raise InputError(f"{model} is a 2D model, and has no body.")
            config.model.head.mesh.body = str(body)
        with DefaultScope.overwrite_default_scope("mmpose"):
            estimator = MODELS.build(config.model)
            self._pipeline = Compose(config.test_dataloader.dataset.pipeline)
        self.model, meta = load_weights(estimator, weights, WHERE_TO_GET_WEIGHTS)
        self.model.cfg = config
        self.model.dataset_meta = meta.get("dataset_meta") or dataset_meta_from_config(config)
        fuse_conv_bn(self.model.backbone)
        self.model.to(device, memory_format=torch.channels_last).requires_grad_(False)
        mesh = getattr(self.model.head, "mesh", None)
        self.body, self.device, self.focal = mesh.body if mesh else None, device, focal

    @torch.inference_mode()
    def accelerate(self, backend: str, precision: str) -> Any:
        """Choose a backend and move to it."""
        settings = {**self.model.cfg.model, "test_cfg": None}  # No graph depends on that.
        folder = cache(lambda: folder_for(self.model, settings))
        return choose_backend(self.model, backend, precision, self.sample_crops(), folder)

    def sample_crops(self) -> torch.Tensor:
        """Eight normalised crops of a real person."""
        boxes = SAMPLE_BOX + _REFRAMINGS
        batch = self.crop(read_image(SAMPLE_PHOTO)[..., ::-1], boxes, np.ones(len(boxes)))
        crops = self.model.data_preprocessor(batch)["inputs"]
        return torch.cat([crops, crops.flip(-1)])

    def crop(self, image_bgr: np.ndarray, boxes: np.ndarray, scores: np.ndarray) -> dict:
        """A batch for the model, through its config's own pipeline."""
        picture = {**self.model.dataset_meta, "img": image_bgr}
        return pseudo_collate(
            [
                self._pipeline({**picture, "bbox": box[None], "bbox_score": score[None]})
                for box, score in zip(boxes, scores, strict=True)
            ]
        )

    @torch.inference_mode()
    def __call__(
        self, image_bgr: np.ndarray, boxes: np.ndarray, scores: np.ndarray
    ) -> list[Person]:
        """One person for each box (N, 4), numbered in order."""
        people: list[Person] = []
        for start in range(0, len(boxes), _BATCH):
            batch = self.crop(
                image_bgr, boxes[start : start + _BATCH], scores[start : start + _BATCH]
            )
            for sample in self.model.test_step(batch):
                people.append(self.place(sample, len(people)))
        return people

    def place(self, sample: PoseDataSample, index: int) -> Person:
        """A prediction for a crop, in the camera of its picture."""
        found = sample.pred_instances
        box, score = found.bboxes[0], float(found.bbox_scores[0])
        flat = (box, score, index, found.keypoints[0], found.keypoint_scores[0])
        if self.body is None:
            return Person(*flat)
        placement = place_prediction({**sample.metainfo, "pred_instances": found}, self.focal)
        rotations, betas = torch.tensor(found.rotations), torch.tensor(found.betas)
        rotations[:, 0] = placement.rotation @ rotations[:, 0]
        # smplx turns the body about its rest pelvis, and leaves the pelvis there.
        rest_pelvis = self.body.rest_points(betas.to(self.device))[:, 0].cpu()
        return Person(
            *flat,
            joints_cam=placement.apply(found.points_cam)[0, :NUM_JOINTS].numpy(),
            vertices_cam=placement.apply(found.vertices)[0].numpy(),
            intrinsics=placement.intrinsics.numpy(),
            rotations=rotations[0].numpy(),
            betas=betas[0].numpy(),
            translation=(placement.pelvis_cam - rest_pelvis)[0].numpy(),
        )
