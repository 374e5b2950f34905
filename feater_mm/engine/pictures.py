"""Send pictures of predictions to MMEngine's visualisation backends."""

from collections.abc import Sequence
from typing import Any

import mmcv
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmpose.registry import HOOKS

from feater_mm.engine.guards import estimator_of
from feater_mm.geometry.placement import place_prediction
from feater_mm.render.overlay import draw_meshes, draw_skeletons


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
