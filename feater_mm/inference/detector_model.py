"""A detector as MMDetection builds it. Importing this takes seconds, so it waits until needed."""

from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import cv2
import mmdet
import numpy as np
import torch
from mmdet.registry import MODELS
from mmdet.utils import get_test_pipeline_cfg
from mmengine import DefaultScope
from mmengine.dataset import Compose, pseudo_collate
from mmengine.infer import BaseInferencer
from torch import Tensor

from feater_mm.backends.eager import ieee_float32
from feater_mm.backends.folding import prepare
from feater_mm.backends.network import Source
from feater_mm.errors import InputError
from feater_mm.inference.loading import load_weights, read_config, read_weights
from feater_mm.structures.detection import Detections

# The scores of a query's softmax over classes crowd towards 1, and those of a sigmoid do not.
_SOFTMAX_THRESHOLD, _SIGMOID_THRESHOLD = 0.9, 0.4
# For configs without a ``backend_cfg``. A trace of other parts may fail, or fix the size.
_TRACEABLE = {"ResNet", "CSPNeXt", "CSPDarknet"}
_TRACEABLE |= {"ChannelMapper", "FPN", "CSPNeXtPAFPN", "YOLOXPAFPN"}


class DetectorModel:
    """The model with its weights, and its config's test pipeline."""

    def __init__(self, name: str | Path, weights: str | Path | None, device: torch.device) -> None:
        config_path, weights = _resolve(str(name), weights)
        config = read_config(config_path)
        own = config.get("person_cfg", {})
        if weights is None and (weights := own.get("weights")) is None:
            raise InputError(f"{name}: give this detector's checkpoint too, as --detector-weights.")
        if str(weights).endswith(".safetensors") and "://" not in str(weights):
            weights = f"{own.get('safetensors_scheme', '')}{weights}"
        with DefaultScope.overwrite_default_scope(config.get("default_scope", "mmdet")):
            model = MODELS.build(config.model)
            steps = [
                step for step in get_test_pipeline_cfg(config) if "Annotations" not in step["type"]
            ]
            steps[0] = {"type": "mmdet.LoadImageFromNDArray"}
            smaller = {"scale": config.video_scale} if "video_scale" in config else {}
            for_video = [{**step, **smaller} if "scale" in step else step for step in steps]
            self._pipelines = Compose(steps), Compose(for_video)
        self._scales = [step["scale"] for step in (*steps, *for_video) if "scale" in step]
        stored = read_weights(weights)
        meta = stored.meta
        model = load_weights(model, stored, f"Expected a checkpoint of {config_path.name}.")
        self.person = _person_class(meta, weights)
        loss = getattr(getattr(model, "bbox_head", None), "loss_cls", None)
        by_queries = hasattr(model, "num_queries") and not getattr(loss, "use_sigmoid", True)
        usual = own.get("threshold", _SOFTMAX_THRESHOLD if by_queries else _SIGMOID_THRESHOLD)
        self._threshold = usual

        parts = {type(getattr(model, part, None)).__name__ for part in ("backbone", "neck")}
        if parts <= _TRACEABLE and not config.model.backbone.get("dcn"):
            config.setdefault("backend_cfg", {"compile_through": "neck"})
        last = config.get("backend_cfg", {}).get("compile_through")
        if last == "head" and not (by_queries and _is_plain_detr(config, steps)):
            last = config.backend_cfg.compile_through = "neck" if parts <= _TRACEABLE else None
        measured = own.get("dtypes", []) if last else []
        config.backend_cfg = {**config.get("backend_cfg", {}), "dtypes": measured}
        whole = partial(_person_queries, model, self.person) if last == "head" else None
        example = torch.zeros(2, 3, 64, 96, device=device)
        self.source = Source(
            model.to(device, memory_format=torch.channels_last), config, example, whole
        )
        if last:
            prepare(model, example)

    def describe(self) -> dict:
        """What ``MMDetDetector`` needs to know of it, as plain data."""
        return {"threshold": self._threshold, "scales": self._scales}

    @torch.inference_mode()
    def find(self, model: Any, image: np.ndarray, in_video: bool) -> Detections:
        """Every box of a person that ``model``, this one or a faster copy, offers."""
        picture = {"img": cv2.cvtColor(image, cv2.COLOR_RGB2BGR), "img_id": 0}
        with ieee_float32():
            batch = pseudo_collate([self._pipelines[in_video](picture)])
            found = model.test_step(batch)[0].pred_instances
        found = found[found.labels == self.person].cpu()
        return found.bboxes.numpy(), found.scores.numpy()


def _is_plain_detr(config: Any, steps: list[dict]) -> bool:
    """Whether ``_person_queries`` on a resized picture does all that the config asks for."""
    return (
        config.model.type == "DETR"
        and config.model.data_preprocessor.get("bgr_to_rgb")
        and [step["type"] for step in steps[1:]] == ["Resize", "PackDetInputs"]
        and steps[1] == {"type": "Resize", "scale": steps[1].get("scale"), "keep_ratio": True}
    )


def _person_queries(detr: Any, person: int, images: Tensor) -> tuple[Tensor, Tensor]:
    """Each query's corners (B, Q, 4), in shares of the picture, and its score (B, Q)."""
    unpadded = SimpleNamespace(batch_input_shape=(0, 0), img_shape=(0, 0))
    mean, std = detr.data_preprocessor.mean, detr.data_preprocessor.std
    features = detr.extract_feat((images - mean) / std)
    states = detr.forward_transformer(features, [unpadded])["hidden_states"]
    logits, boxes = (part[0] for part in detr.bbox_head(states[-1:]))
    centres, halves = boxes[..., :2], boxes[..., 2:] / 2
    corners = torch.cat([centres - halves, centres + halves], 2).clamp(0, 1)
    return corners, logits.softmax(2)[..., person]


def _person_class(meta: dict, weights: str | Path) -> int:
    named = {key.lower(): value for key, value in {**meta, **meta.get("dataset_meta", {})}.items()}
    classes = [str(name).lower() for name in named.get("classes", ["person"])]
    if "person" not in classes and len(classes) > 1:
        raise InputError(f"{weights}: none of the detector's classes is 'person'.")
    return classes.index("person") if "person" in classes else 0


def _resolve(name: str, weights: str | Path | None) -> tuple[Path, str | Path | None]:
    """The config and the checkpoint of a detector."""
    if Path(name).is_file():
        return Path(name), weights
    root = Path(BaseInferencer._get_repo_or_mim_dir(mmdet.__name__))
    for entry in BaseInferencer._get_models_from_metafile(str(root)):
        known = [entry["Name"], *np.atleast_1d(entry.get("Alias", []))]
        if name.lower() in [str(alias).lower() for alias in known] and (
            weights or "Weights" in entry
        ):
            return root / entry["Config"], weights or str(np.atleast_1d(entry["Weights"])[0])
    raise InputError(
        f"{name}: expected 'detr', 'none', a config file, or a name from MMDetection's model zoo "
        "such as rtmdet-s."
    )
