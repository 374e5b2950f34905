"""A pose model as MMPose builds it. Importing this takes seconds, so it waits until needed."""

from copy import deepcopy
from pathlib import Path

import cv2
import numpy as np
import torch
from mmengine import DefaultScope
from mmengine.dataset import Compose, pseudo_collate
from mmpose.apis.inference import dataset_meta_from_config
from mmpose.registry import MODELS

from feater_mm import crops, zoo
from feater_mm.backends.folding import prepare
from feater_mm.backends.network import Source
from feater_mm.body import Body
from feater_mm.errors import InputError
from feater_mm.inference.loading import load_weights, read_config, read_weights
from feater_mm.inference.sample import SAMPLE_BOX, SAMPLE_PHOTO
from feater_mm.media.images import read_image
from feater_mm.models.heads.mesh_head import is_mesh_model
from feater_mm.weights.files import WHERE_TO_GET_WEIGHTS
from feater_mm.weights.migration import migrate_config

# As it is, loose, cut off below, and too tight. Rounding matters more where a model is unsure.
_REFRAMINGS = np.array(
    [(0, 0, 0, 0), (-40, -40, 40, 40), (0, 0, 0, -128), (30, 30, 0, 0)], np.float32
)


class PoseModel:
    """The estimator with its weights, and its config's test pipeline."""

    def __init__(
        self,
        entry: zoo.Model,
        weights: str | Path,
        body: str | Path | None,
        device: torch.device,
        flip_test: bool,
    ) -> None:
        config = read_config(entry.config)
        if "head" not in config.model:
            raise InputError(
                f"{entry.name}: expected the config of a pose model. Is it a --detector?"
            )
        config.model.test_cfg = {**(config.model.get("test_cfg") or {}), "flip_test": flip_test}
        if body is not None:
            if not is_mesh_model(config.model):
                raise InputError(f"{entry.name} is a 2D model, and has no body.")
            config.model.head.mesh.body = str(body)
        stored = read_weights(weights)
        migrate_config(config, stored.state)
        with DefaultScope.overwrite_default_scope("mmpose"):
            estimator = MODELS.build(config.model)
            self._pipeline = Compose(config.test_dataloader.dataset.pipeline)
        self.model = load_weights(estimator, stored, WHERE_TO_GET_WEIGHTS).to(device)
        self.model.cfg = config
        self.model.dataset_meta = stored.meta.get("dataset_meta") or dataset_meta_from_config(
            config
        )
        packed = self.pack(read_image(SAMPLE_PHOTO), SAMPLE_BOX + _REFRAMINGS)
        sample = self.model.data_preprocessor(pseudo_collate(packed))["inputs"]
        self.source = Source(self.model, config, torch.cat([sample, sample.flip(-1)]))
        prepare(self.model, sample)

    def describe(self) -> dict:
        """What ``Estimator`` needs to know of it, as plain data."""
        meta, config = self.model.dataset_meta, self.model.cfg
        facts = {
            "keypoint_names": list(meta["keypoint_id2name"].values()),
            "links": meta["skeleton_links"],
        }
        if not is_mesh_model(self.model):
            return facts
        mesh = self.model.head.mesh
        crop = crops.CropSettings.of(config) if crops.is_plain(config) else None
        return {**facts, "body": str(mesh.body.path), "parametric": mesh.parametric, "crop": crop}

    def body_on_cpu(self) -> Body:
        """A copy of a mesh model's body, which is quicker than reading it again."""
        return deepcopy(self.model.head.mesh.body).cpu()

    def pack(self, image: np.ndarray, boxes: np.ndarray) -> list[dict]:
        """MMPose's ``inputs`` and ``data_samples`` for each box in an RGB picture."""
        picture = {**self.model.dataset_meta, "img": cv2.cvtColor(image, cv2.COLOR_RGB2BGR)}
        score = np.ones(1, np.float32)
        return [
            self._pipeline({**picture, "bbox": box[None], "bbox_score": score}) for box in boxes
        ]

    def cut(self, image: np.ndarray, boxes: np.ndarray) -> list[crops.Cut]:
        """The same as normalised crops."""
        batch = self.model.data_preprocessor(pseudo_collate(self.pack(image, boxes)))
        return [
            crops.Cut(pixels, sample.input_center, sample.input_scale)
            for pixels, sample in zip(
                batch["inputs"].cpu().numpy(), batch["data_samples"], strict=True
            )
        ]

    @staticmethod
    def keypoints(
        model: torch.nn.Module, packed: list[dict]
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """A 2D model's pixels (K, 2) and scores (K,) for each packed box."""
        samples = model.test_step(pseudo_collate(packed))  # type: ignore[operator]
        return [
            (s.pred_instances.keypoints[0], s.pred_instances.keypoint_scores[0]) for s in samples
        ]
