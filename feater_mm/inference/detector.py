"""Find people with any MMDetection model."""

import warnings
from pathlib import Path

import cv2
import numpy as np
import torch
from mmengine import DefaultScope
from mmengine.dataset import Compose, pseudo_collate
from mmengine.infer import BaseInferencer
from torchvision.ops import nms

from feater_mm import zoo
from feater_mm.backends import Runtime
from feater_mm.backends.compiled import Network
from feater_mm.backends.eager import ieee_float32
from feater_mm.backends.folding import prepare
from feater_mm.backends.graph import ExportError
from feater_mm.errors import InputError
from feater_mm.inference.loading import load_weights, read_config, read_weights
from feater_mm.structures.detection import Detections

CONFIGS = {"detr": zoo.ROOT / "configs" / "detectors" / "detr_r50_facebook.py"}
# The scores of a query's softmax over classes crowd towards 1, and those of a sigmoid do not.
_SOFTMAX_THRESHOLD, _SIGMOID_THRESHOLD = 0.9, 0.4
_SAME_PERSON_IOU = 0.7
_CANDIDATE_SHARE = 0.6  # of the threshold
_MOST_OBLONG = 16
# For configs without a ``backend_cfg``. A trace of other parts may fail, or fix the size.
_TRACEABLE = {"ResNet", "CSPNeXt", "CSPDarknet"}
_TRACEABLE |= {"ChannelMapper", "FPN", "CSPNeXtPAFPN", "YOLOXPAFPN"}


class MMDetDetector:
    """A ``VideoDetector``.

    Its config may hold ``person_cfg``, with the default ``weights`` and ``threshold``, and the
    reduced ``dtypes`` that it was measured in; ``video_scale``; and ``backend_cfg``.

    Args:
        name: ``"detr"``, a name from MMDetection's zoo such as ``"rtmdet-s"``, or a config file.
        weights: Replaces the weights that a name implies. Other config files need it.
        runtime: Runs the backbone and the neck.
        threshold: The least score of a person.
    """

    def __init__(
        self,
        name: str | Path,
        weights: str | Path | None,
        device: torch.device,
        runtime: Runtime,
        threshold: float | None = None,
    ) -> None:
        from mmdet.registry import MODELS
        from mmdet.utils import get_test_pipeline_cfg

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
            self._for_photos = Compose(steps)
            smaller = {"scale": config.video_scale} if "video_scale" in config else {}
            self._for_videos = Compose(
                [{**step, **smaller} if "scale" in step else step for step in steps]
            )
        stored = read_weights(weights)
        meta = stored.meta
        model = load_weights(model, stored, f"Expected a checkpoint of {config_path.name}.")
        self.person = _person_class(meta, weights)
        loss = getattr(getattr(model, "bbox_head", None), "loss_cls", None)
        by_queries = hasattr(model, "num_queries") and not getattr(loss, "use_sigmoid", True)
        usual = own.get("threshold", _SOFTMAX_THRESHOLD if by_queries else _SIGMOID_THRESHOLD)
        self.threshold = usual if threshold is None else threshold

        parts = {type(getattr(model, part, None)).__name__ for part in ("backbone", "neck")}
        if parts <= _TRACEABLE and not config.model.backbone.get("dcn"):
            config.setdefault("backend_cfg", {"compile_through": "neck"})
        network = Network(model, config, torch.zeros(2, 3, 64, 96, device=device), free_size=True)
        self.model = model.to(device, memory_format=torch.channels_last)
        if network.compile_through:
            prepare(model, network.example)
            if runtime.dtype not in own.get("dtypes", ()):
                runtime = Runtime(runtime.name)
            try:
                self.model = network.backend(runtime).as_model()
            except ExportError as error:
                warnings.warn(f"{error} The detector runs in PyTorch instead.", stacklevel=2)

    def __call__(self, image: np.ndarray) -> Detections:
        """The people in an RGB picture, surest first."""
        return self._detect(self._for_photos, image, self.threshold)

    def candidates(self, image: np.ndarray) -> Detections:
        """The same for a video's frame, with low scores too."""
        return self._detect(self._for_videos, image, _CANDIDATE_SHARE * self.threshold)

    @torch.inference_mode()
    def _detect(self, pipeline: Compose, image: np.ndarray, threshold: float) -> Detections:
        # A strip would be scaled to no pixels at all.
        least_side = max(image.shape) // _MOST_OBLONG
        below, beside = (max(least_side - side, 0) for side in image.shape[:2])
        if below or beside:
            image = np.pad(image, ((0, below), (0, beside), (0, 0)))
        picture = {"img": cv2.cvtColor(image, cv2.COLOR_RGB2BGR), "img_id": 0}
        with ieee_float32():
            found = self.model.test_step(pseudo_collate([pipeline(picture)]))[0].pred_instances
        solid = (found.bboxes[:, 2:] > found.bboxes[:, :2]).all(1)
        found = found[solid & (found.labels == self.person) & (found.scores >= threshold)].cpu()
        kept = nms(found.bboxes, found.scores, _SAME_PERSON_IOU)
        return found.bboxes[kept].numpy(), found.scores[kept].numpy()


def _person_class(meta: dict, weights: str | Path) -> int:
    named = {key.lower(): value for key, value in {**meta, **meta.get("dataset_meta", {})}.items()}
    classes = [str(name).lower() for name in named.get("classes", ["person"])]
    if "person" not in classes and len(classes) > 1:
        raise InputError(f"{weights}: none of the detector's classes is 'person'.")
    return classes.index("person") if "person" in classes else 0


def _resolve(name: str, weights: str | Path | None) -> tuple[Path, str | Path | None]:
    """The config and the checkpoint of a detector."""
    import mmdet

    if name in CONFIGS or Path(name).is_file():
        return CONFIGS.get(name, Path(name)), weights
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
