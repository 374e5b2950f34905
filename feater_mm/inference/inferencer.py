"""The Python interface: pictures in, people out."""

import math
from collections.abc import Sequence
from functools import cached_property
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
from feater_mm.errors import InputError
from feater_mm.geometry.placement import place_prediction
from feater_mm.geometry.skeleton import JOINT_NAMES, NUM_JOINTS
from feater_mm.inference.detector import Detector
from feater_mm.inference.images import ImageLike, read_image
from feater_mm.inference.loading import choose_device, load_weights, read_config
from feater_mm.person import Person
from feater_mm.weights.files import WHERE_TO_GET_WEIGHTS

MAX_PEOPLE = 1000
_BATCH = 8  # people per forward pass; bounds the memory


class Inferencer:
    """Finds the people in a picture, with their keypoints and meshes.

    Args:
        model: A name that ``feater models`` lists, or a config file.
        weights: A checkpoint of that model. Only ``feater-open`` ships with one.
        body: ``"open"``, an SMPL file or a folder of them. By default, the config's.
        detector: ``"detr"``, an MMDetection zoo name or config, or ``"none"`` to take the whole
            picture as one person. It is loaded when first needed.
        detector_weights: That detector's checkpoint.
        detector_threshold: The least score of a person.
        focal: The focal length in pixels. By default, 1.5 times the picture's diagonal.
        backend: ``"auto"`` or ``"torch"``.
        precision: ``"auto"`` or ``"full"``.
        flip_test: Average with the mirrored crop: slightly more exact, and twice the work.
    """

    def __init__(
        self,
        model: str | Path = "feater-open",
        weights: str | Path | None = None,
        body: str | Path | None = None,
        backend: str = "auto",
        *,
        detector: str | Path | None = "detr",
        detector_weights: str | Path | None = None,
        detector_threshold: float | None = None,
        focal: float | None = None,
        device: str | None = None,
        precision: str = "auto",
        flip_test: bool = False,
    ) -> None:
        if backend not in ("auto", "torch") or precision not in ("auto", "full"):
            raise InputError("Models run on the backend 'torch' at 'full' precision only.")
        if focal is not None and not 0 < focal < math.inf:
            raise InputError(f"The focal length must be a positive number of pixels, not {focal}.")
        self.focal, self.device = focal, choose_device(device)
        self._detector_options = (detector, detector_weights, self.device, detector_threshold)

        entry = zoo.find_model(model)
        weights = weights or entry.require_weights()
        config = read_config(entry.config)
        if "head" not in config.model:
            raise InputError(f"{model}: expected the config of a pose model. Is it a --detector?")
        config.model.setdefault("test_cfg", {})["flip_test"] = flip_test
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
        self.model.to(self.device, memory_format=torch.channels_last).requires_grad_(False)

        mesh = getattr(self.model.head, "mesh", None)
        self.body = mesh.body if mesh else None
        self.faces: np.ndarray | None = self.body.faces if self.body else None
        self.joint_names = list(JOINT_NAMES) if self.body else []
        self.keypoint_names = list(self.model.dataset_meta["keypoint_id2name"].values())

    @cached_property
    def detector(self) -> Detector | None:
        """The person detector, or ``None`` if the whole picture is one person."""
        name, *options = self._detector_options
        return None if name in (None, "none") else Detector(name, *options)  # type: ignore[arg-type]

    @torch.inference_mode()
    def __call__(
        self, image: ImageLike, boxes: Sequence[Sequence[float]] | np.ndarray | None = None
    ) -> list[Person]:
        """The people in a file, a PIL image or an RGB array.

        Args:
            boxes: Tight (x1, y1, x2, y2) pixel boxes, which replace the detector's.
        """
        pixels = np.ascontiguousarray(read_image(image)[..., ::-1])  # OpenMMLab works in BGR.
        height, width = pixels.shape[:2]
        if boxes is None and self.detector:
            boxes, scores = self.detector(pixels)
        else:
            boxes = _checked_boxes(
                [[0, 0, width, height]] if boxes is None else boxes, width, height
            )
            scores = np.ones(len(boxes), np.float32)
        people: list[Person] = []
        for start in range(0, len(boxes), _BATCH):
            crops = [
                self._pipeline(
                    {
                        **self.model.dataset_meta,
                        "img": pixels,
                        "bbox": box[None],
                        "bbox_score": score[None],
                    }
                )
                for box, score in zip(boxes[start : start + _BATCH], scores[start:], strict=False)
            ]
            for sample in self.model.test_step(pseudo_collate(crops)):
                people.append(self._person(sample, len(people)))
        return people

    def _person(self, sample: PoseDataSample, index: int) -> Person:
        found = sample.pred_instances
        box, score = found.bboxes[0], float(found.bbox_scores[0])
        flat = (box, score, index, found.keypoints[0], found.keypoint_scores[0])
        if self.body is None:
            return Person(*flat)
        placement = place_prediction(sample.to_dict(), self.focal)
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


def _checked_boxes(boxes: Any, width: int, height: int) -> np.ndarray:
    try:
        array = np.array(boxes, np.float32).reshape(len(boxes), 4)
    except (ValueError, TypeError) as error:
        raise InputError("Expected boxes as [[x1, y1, x2, y2], ...].") from error
    if len(array) > MAX_PEOPLE:
        raise InputError(f"{len(array)} boxes are past the limit of {MAX_PEOPLE} in one picture.")
    for box in array:
        if not (np.isfinite(box).all() and (box[2:] > box[:2]).all()):
            raise InputError(
                f"Box {box.tolist()} is not (x1, y1, x2, y2) with x1 < x2 and y1 < y2."
            )
        if (box[2:] <= 0).any() or (box[:2] >= (width, height)).any():
            raise InputError(f"Box {box.tolist()} lies outside the {width}x{height} picture.")
    return array
