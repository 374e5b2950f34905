"""Teach 3D on photos with 2D labels, by distillation from a frozen model."""

from copy import deepcopy
from typing import Any

import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner, load_checkpoint
from mmpose.registry import HOOKS
from torch import Tensor

from feater_mm.engine.runner_parts import estimator_of
from feater_mm.engine.stacked import normalised
from feater_mm.errors import InputError
from feater_mm.models.heads.mesh_head import targets_of
from feater_mm.structures.mesh_output import MeshOutput
from feater_mm.targets import ABSENT_BELOW, PRESENT_ABOVE, MeshTargets, Visibility, point_targets
from feater_mm.utils.devices import fast_bfloat16


@HOOKS.register_module()
class PseudoLabelHook(Hook):
    """Completes each sample that has no 3D labels with the mesh of a frozen teacher.

    Without them, the features drift from under the layers that read depth, shape and twist.

    Args:
        checkpoint: The teacher's weights. By default, those of the model's ``init_cfg``.
        tolerance: The teacher's mean error on a person's labelled keypoints, in crop widths, at
            which its labels count for 1/e. Where it is wrong, only the real labels supervise.
    """

    def __init__(self, checkpoint: str | None = None, tolerance: float = 0.05) -> None:
        self.checkpoint, self.tolerance = checkpoint, tolerance

    def before_train(self, runner: Runner) -> None:
        checkpoint = self.checkpoint or (runner.cfg.model.get("init_cfg") or {}).get("checkpoint")
        if not checkpoint:
            raise InputError("PseudoLabelHook needs a teacher. Set model.init_cfg.checkpoint.")
        self.teacher = deepcopy(estimator_of(runner)).requires_grad_(False).eval()
        load_checkpoint(self.teacher, checkpoint, "cpu")

    @torch.no_grad()
    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        head, samples = self.teacher.head, data_batch["data_samples"]
        crops = normalised(self.teacher, data_batch["inputs"])
        targets = MeshTargets(*(part.to(crops.device) for part in targets_of(samples)))
        rows = (~targets.points_weights.any(1)).nonzero()[:, 0]  # those without 3D labels
        if not len(rows):
            return
        with fast_bfloat16(crops.device.type):
            mesh = head.solve_unskinned(self.teacher.extract_feat(crops[rows])[-1])
        labels = self._completed(MeshTargets(*(part[rows] for part in targets)), mesh, head.focal)
        labels["twists"] = head.mesh.body.twists(mesh.rotations, mesh.betas)
        sizes = [len(sample.gt_instance_labels) for sample in samples]
        for key, true in targets._asdict().items():
            merged = true.index_copy(0, rows, labels[key].to(true))
            for sample, own in zip(samples, merged.split(sizes), strict=True):
                sample.gt_instance_labels[key] = own

    def _completed(self, targets: MeshTargets, mesh: MeshOutput, focal: float) -> dict[str, Tensor]:
        """The fields of ``MeshTargets``, from the true 2D labels and the teacher's mesh."""
        labelled, true_uv = targets.uvd_weights[..., 0] > 0, targets.uvd[..., :2]
        compared = labelled * targets.in_view
        distances = (mesh.points_uv - true_uv).norm(dim=-1)
        error = (distances * compared).sum(1) / compared.sum(1).clamp(min=1)
        confidence = (-(error / self.tolerance).square()).exp()

        uv = torch.where(labelled[..., None], true_uv, mesh.points_uv)
        weights = confidence[:, None].expand_as(labelled)
        uv_weights = torch.where(labelled, targets.uvd_weights[..., 0], weights)
        labels = point_targets(uv, uv_weights, mesh.points_cam, torch.ones_like(weights), focal)
        labels["uvd_weights"][..., 2] = labels["points_weights"] = weights
        labels["in_view"] = torch.where(
            labelled, targets.in_view, labels["in_view"] * mesh.point_scores
        )
        # Labelled points are nearly all present, and alone would teach that every point is.
        guesses = torch.where(
            mesh.point_scores < ABSENT_BELOW, Visibility.ABSENT, Visibility.UNKNOWN
        )
        guesses = guesses.masked_fill(labels["in_view"] > PRESENT_ABOVE, Visibility.PRESENT)
        unknown = (targets.visibility == Visibility.UNKNOWN) & ~labelled
        return labels | {
            "visibility": torch.where(unknown, guesses, targets.visibility),
            "camera_weights": labels["camera_weights"] * confidence,
            "rotations": mesh.rotations,
            "betas": mesh.betas,
            "body_weights": confidence,
            "twist_weights": confidence[:, None].expand_as(targets.twist_weights),
        }
