"""Send pictures of predictions to MMEngine's visualisation backends."""

from collections.abc import Sequence
from typing import Any

import mmcv
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmpose.datasets.datasets.utils import parse_pose_metainfo
from mmpose.registry import HOOKS, VISUALIZERS
from mmpose.visualization import PoseLocalVisualizer

from feater_mm.engine.runner_parts import estimator_of
from feater_mm.geometry.placement import place_prediction
from feater_mm.render.overlay import draw_meshes, draw_skeletons
from feater_mm.weights.meta import COCO_METAINFO


@HOOKS.register_module()
class PredictionPicturesHook(Hook):
    """Draws the first ``count`` samples of each validation and test, as ``prediction_<n>``."""

    def __init__(self, count: int = 8) -> None:
        self.count, self._drawn = count, 0

    def _before_epoch(self, runner: Runner, mode: str = "train") -> None:
        self._drawn = 0

    def _after_iter(
        self,
        runner: Runner,
        batch_idx: int,
        data_batch: Any = None,
        outputs: Any = None,
        mode: str = "train",
    ) -> None:
        if mode != "train" and runner.rank == 0:
            self._draw(runner, outputs[: self.count - self._drawn])

    def _draw(self, runner: Runner, samples: Sequence[Any]) -> None:
        for sample in samples:
            image, found = mmcv.imread(sample.img_path, channel_order="rgb"), sample.pred_instances
            if "vertices" in found:
                placement = place_prediction(sample.to_dict())
                faces = estimator_of(runner).head.mesh.body.faces
                vertices = placement.apply(found.vertices).numpy()
                image = draw_meshes(image, list(vertices), faces, placement.intrinsics.numpy())
            else:
                links = runner.visualizer.dataset_meta["skeleton_links"]
                image = draw_skeletons(image, found.keypoints, found.keypoint_scores, links)
            # Asking for runner.iter would build the training datasets, in a test too.
            step = runner.message_hub.get_info("iter") or 0
            runner.visualizer.add_image(f"prediction_{self._drawn}", image, step)
            self._drawn += 1


@VISUALIZERS.register_module()
class MeshPoseVisualizer(PoseLocalVisualizer):
    """Draws a mesh model's keypoints as COCO's, where ``--show-dir`` would use the dataset's."""

    def add_datasample(
        self, name: str, image: Any, data_sample: Any, *args: Any, **options: Any
    ) -> Any:
        is_coco = (self.dataset_meta or {}).get("dataset_name") == "coco"
        if "vertices" in data_sample.get("pred_instances", ()) and not is_coco:
            self.set_dataset_meta(parse_pose_metainfo(COCO_METAINFO))
        return super().add_datasample(name, image, data_sample, *args, **options)
