"""Find people with any MMDetection model."""

from pathlib import Path

import numpy as np
import torch
from mmcv.cnn import fuse_conv_bn
from mmengine import DefaultScope
from mmengine.dataset import Compose, pseudo_collate
from mmengine.infer import BaseInferencer
from torchvision.ops import nms

from feater_mm import zoo
from feater_mm.backends.cache import folder_for
from feater_mm.backends.stages import Backend, accelerate
from feater_mm.errors import InputError
from feater_mm.inference.loading import load_weights, read_config
from feater_mm.models.pointwise import quicken_linear_layers
from feater_mm.weights.sources import DETR

DEFAULT_CONFIG = zoo.ROOT / "configs" / "detectors" / "detr_r50_facebook.py"
DEFAULT_WEIGHTS = f"{DETR}facebook/detr-resnet-50"
# DETR's scores crowd towards 1, and those of detectors that use a sigmoid do not.
_DETR_THRESHOLD, _USUAL_THRESHOLD = 0.9, 0.4
_SAME_PERSON_IOU = 0.7
_FAINT = 0.6  # of the threshold
_MOST_OBLONG = 16
# A trace of other backbones and necks may fail, or fix the size.
_TRACEABLE = {
    "ResNet",
    "CSPNeXt",
    "CSPDarknet",
    "ChannelMapper",
    "FPN",
    "CSPNeXtPAFPN",
    "YOLOXPAFPN",
}


class Detector:
    """A person detector.

    Args:
        name: ``"detr"``, a name from MMDetection's zoo such as ``"rtmdet-s"``, or a config file.
        weights: Replaces the weights that a name implies. A config file needs it.
        backend: Runs the backbone and the neck.
        threshold: The least score of a person.
    """

    def __init__(
        self,
        name: str | Path,
        weights: str | Path | None,
        device: torch.device,
        backend: Backend,
        threshold: float | None = None,
    ) -> None:
        from mmdet.registry import MODELS
        from mmdet.utils import get_test_pipeline_cfg

        config_path, weights = _resolve(str(name), weights)
        config = read_config(config_path)
        with DefaultScope.overwrite_default_scope(config.get("default_scope", "mmdet")):
            model = MODELS.build(config.model)
            steps = [
                step for step in get_test_pipeline_cfg(config) if "Annotations" not in step["type"]
            ]
            steps[0] = {"type": "mmdet.LoadImageFromNDArray"}
            self._for_photos = Compose(steps)
            smaller = {"scale": config.video_scale} if "video_scale" in config else {}
            self._for_videos = Compose(
                [{**step, **smaller} if "scale" in step else step for step in steps]
            )
        model, meta = load_weights(model, weights, f"Expected a checkpoint of {config_path.name}.")
        self.model = model.to(device, memory_format=torch.channels_last)
        if name == "detr":
            quicken_linear_layers(model)
        parts = {type(getattr(model, part, None)).__name__ for part in ("backbone", "neck")}
        if parts <= _TRACEABLE and not config.model.backbone.get("dcn"):
            fuse_conv_bn(model.backbone).to(memory_format=torch.channels_last)
            model.requires_grad_(False)
            example = torch.zeros(2, 3, 64, 96, device=device)
            # Only the default's recall in bfloat16 was measured.
            if name != "detr" or backend.dtype != "bfloat16":
                backend = Backend(backend.name)
            accelerate(model, backend, example, lambda: folder_for(model, config.model), True)

        named = {
            key.lower(): value for key, value in {**meta, **meta.get("dataset_meta", {})}.items()
        }
        classes = [str(name).lower() for name in named.get("classes", ["person"])]
        if "person" not in classes and len(classes) > 1:
            raise InputError(f"{weights}: none of the detector's classes is 'person'.")
        self.person = classes.index("person") if "person" in classes else 0
        usual = _DETR_THRESHOLD if config.model.type == "DETR" else _USUAL_THRESHOLD
        self.threshold = usual if threshold is None else threshold

    def __call__(self, image_bgr: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The boxes (N, 4) and scores (N,) of the people, surest first."""
        return self._detect(self._for_photos, image_bgr, self.threshold)

    def candidates(self, image_bgr: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same for a video's frame, with fainter ones too, which can confirm a track."""
        return self._detect(self._for_videos, image_bgr, _FAINT * self.threshold)

    @torch.inference_mode()
    def _detect(
        self, pipeline: Compose, image_bgr: np.ndarray, threshold: float
    ) -> tuple[np.ndarray, np.ndarray]:
        # A strip would be scaled to no pixels at all.
        spare = [
            max(max(image_bgr.shape) // _MOST_OBLONG - side, 0) for side in image_bgr.shape[:2]
        ]
        if any(spare):
            image_bgr = np.pad(image_bgr, ((0, spare[0]), (0, spare[1]), (0, 0)))
        batch = pseudo_collate([pipeline({"img": image_bgr, "img_id": 0})])
        found = self.model.test_step(batch)[0].pred_instances
        solid = (found.bboxes[:, 2:] > found.bboxes[:, :2]).all(1)
        found = found[solid & (found.labels == self.person) & (found.scores >= threshold)].cpu()
        kept = nms(found.bboxes, found.scores, _SAME_PERSON_IOU)
        return found.bboxes[kept].numpy(), found.scores[kept].numpy()


def _resolve(name: str, weights: str | Path | None) -> tuple[Path, str | Path]:
    """The config and the checkpoint of a detector."""
    import mmdet

    if name == "detr":
        own_file = weights is not None and str(weights).endswith(".safetensors")
        return DEFAULT_CONFIG, f"{DETR}{weights}" if own_file else weights or DEFAULT_WEIGHTS
    if Path(name).is_file():
        if weights is None:
            raise InputError(f"{name}: give this detector's checkpoint too, as --detector-weights.")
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
