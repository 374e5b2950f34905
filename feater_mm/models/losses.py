"""The terms of the mesh models' losses. A config chooses among them by giving weights.

A term without labels in a batch is multiplied by zero, never skipped: distributed training stalls
unless every parameter gets a gradient on every rank.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from mmengine.logging import MessageHub
from mmpose.registry import MODELS
from torch import Tensor, nn

from feater_mm.errors import InputError
from feater_mm.geometry.camera import DEPTH_RANGE
from feater_mm.geometry.skeleton import (
    LANDMARK_PARENTS,
    LANDMARKS,
    LANDMARKS_WITH_HEELS,
    NUM_JOINTS,
    NUM_ROTATIONS,
    PARENTS,
    depth_steps,
)
from feater_mm.models.dcgnet.network import DCGNet
from feater_mm.models.heads.heatmap import bump
from feater_mm.models.heads.hybrik import HybrIKMesh
from feater_mm.models.heads.landmarks import OKS_TOLERANCES, decode
from feater_mm.models.necks.base import neck_reconstruction_error
from feater_mm.models.records import Heatmaps, LiftedPose
from feater_mm.targets import MeshTargets, Visibility
from feater_mm.utils.constants import constant, take

FROM_SCRATCH = "from_scratch"  # the message hub's key for a run that began without a checkpoint
_NEAR = 0.1  # crop widths, within which a projected point counts as found


class Prediction(NamedTuple):
    """Everything that a training step of ``FeatERMeshHead`` computed."""

    lifted: LiftedPose
    mesh: HybrIKMesh
    feats: tuple[Tensor, ...] = ()  # the neck's output
    reconstructed: Tensor | None = None
    heatmaps: Heatmaps | None = None


class SurfacePrediction(NamedTuple):
    """The same of a head that moves vertices directly, as ``DCGNetHead`` does."""

    vertices: Tensor  # (B, V, 3)
    points_cam: Tensor  # (B, P, 3)
    points_uv: Tensor  # (B, P, 2) their projections
    point_scores: Tensor  # (B, P)
    mesh: DCGNet


def _broadcast(weights: Tensor, errors: Tensor) -> Tensor:
    return weights.reshape(*weights.shape, *[1] * (errors.ndim - weights.ndim)).expand_as(errors)


def labelled_mean(errors: Tensor, weights: Tensor) -> Tensor:
    """The weighted mean, or 0 without labels. ``weights`` cover the leading axes."""
    weights = _broadcast(weights, errors)
    return (errors * weights).sum() / weights.sum().clamp(min=1)


def _masked_mse(predicted: Tensor, true: Tensor, weights: Tensor) -> Tensor:
    """Unlabelled entries count as zeros in the mean, as in the released recipe."""
    return ((predicted - true).square() * _broadcast(weights, predicted)).mean()


def _required[Part](value: Part | None, part: str) -> Part:
    if value is None:
        raise InputError(f"A loss term needs the model to have {part}")
    return value


def _links(points: Tensor) -> Tensor:
    return points[:, 1:NUM_JOINTS] - take(points, PARENTS[1:])


def uvd(prediction: Prediction, targets: MeshTargets) -> Tensor:
    """L1 on the lifted points in the crop. Photos with 2D labels supervise u and v."""
    count = prediction.lifted.uvd.shape[1]
    errors = (prediction.lifted.uvd - targets.uvd[:, :count]).abs()
    return labelled_mean(errors, targets.uvd_weights[:, :count])


def volumes(prediction: Prediction, targets: MeshTargets) -> Tensor:
    """Cross-entropy of each volume along its three axes. Not in the paper.

    ``uvd`` moves only a volume's mean, and not at all once the volume is sharp. From random
    weights, some joints then stay in a wrong cell for good.
    """
    planes, depths = _required(prediction.lifted.marginals, "VolumeLifting")
    errors = []
    for axis, shares in enumerate((planes.sum(2), planes.sum(3), depths)):
        size = shares.shape[2]
        true = (targets.uvd[:, :NUM_JOINTS, axis, None] + 0.5) * size
        # Two bins share the target, so that its mean is the label.
        target = (1 - (constant(range(size), true) - true).abs()).clamp(min=0)
        errors.append(-(target * (shares + 1e-20).log()).sum(2))
    return labelled_mean(torch.stack(errors, 2), targets.uvd_weights[:, :NUM_JOINTS])


def joints(prediction: Prediction, targets: MeshTargets) -> Tensor:
    """L1 on the 24 joints lifted through the predicted camera, in units of the depth range."""
    errors = (
        prediction.lifted.points_cam[:, :NUM_ROTATIONS] - targets.points_cam[:, :NUM_ROTATIONS]
    ).abs()
    return labelled_mean(errors, targets.points_weights[:, :NUM_ROTATIONS]) / DEPTH_RANGE


def bone_directions(prediction: Prediction, targets: MeshTargets) -> Tensor:
    """L1 on unit bones. A short bone turns the mesh as much as a long one does."""
    predicted, true = (
        F.normalize(_links(points), dim=-1, eps=0.01)
        for points in (prediction.lifted.points_cam, targets.points_cam)
    )
    weights = targets.points_weights[:, 1:NUM_JOINTS] * take(targets.points_weights, PARENTS[1:])
    return labelled_mean((predicted - true).abs(), weights)


def bone_lengths(prediction: Prediction, _: MeshTargets) -> Tensor:
    """L1, in metres, between the lifted bones and the predicted body's. Needs no label."""
    rest = prediction.mesh.body.rest_points(prediction.lifted.betas.detach())
    return F.l1_loss(_links(prediction.lifted.points_cam).norm(dim=-1), _links(rest).norm(dim=-1))


def betas(prediction: Prediction, targets: MeshTargets) -> Tensor:
    """Squared error of the shape."""
    return _masked_mse(prediction.lifted.betas, targets.betas, targets.body_weights)


def rotations(prediction: Prediction, targets: MeshTargets) -> Tensor:
    """Squared error of the solved rotations, as matrices: a quaternion's sign is arbitrary."""
    solved = prediction.mesh.solve(prediction.lifted)
    return _masked_mse(solved, targets.rotations, targets.body_weights)


def twists(prediction: Prediction, targets: MeshTargets) -> Tensor:
    """Squared error of the twists before they are normalised."""
    return _masked_mse(prediction.lifted.twists, targets.twists, targets.twist_weights)


def camera(prediction: Prediction, targets: MeshTargets) -> Tensor:
    """Squared error of the crop camera's scale, plus that of its shift."""
    predicted, true, weights = prediction.lifted.camera, targets.camera, targets.camera_weights
    scale = _masked_mse(predicted[:, :1], true[:, :1], weights)
    return scale + _masked_mse(predicted[:, 1:], true[:, 1:], weights)


def _landmark_labels(found: Heatmaps, targets: MeshTargets) -> tuple[Tensor, Tensor, Tensor]:
    """The true (x, y) cells (B, L, 2), their weights (B, L), and the visibility (B, L)."""
    count, height, width = found.log_cells.shape[1:]
    points = LANDMARKS_WITH_HEELS[:count]
    u, v = (take(targets.uvd[..., :2], points) + 0.5).unbind(-1)
    states = take(targets.visibility, points)
    weights = take(targets.uvd_weights[..., 0], points) * (states != Visibility.ABSENT)
    return torch.stack([u * width, v * height], -1) - 0.5, weights, states


def heatmaps(prediction: Prediction, targets: MeshTargets) -> Tensor:
    """Cross-entropy of the landmarks' places, and of their presence."""
    found = _required(prediction.heatmaps, "a heatmap head")
    cells, weights, states = _landmark_labels(found, targets)
    target = bump(cells, found.log_cells, found.sigma * 2**0.5, 2)
    place = -(target * found.log_cells).sum((2, 3)) / target.sum((2, 3)).clamp(min=1e-6)
    known = (states != Visibility.UNKNOWN).float()
    presence = F.binary_cross_entropy_with_logits(
        found.presence, (states != Visibility.ABSENT).float(), known, reduction="sum"
    )
    return ((place * weights).sum() + presence) / torch.maximum(weights, known).sum().clamp(min=1)


def keypoints(prediction: Prediction, targets: MeshTargets) -> Tensor:
    """log(1 + distance) from each label to its decoded heatmap, in OKS's units."""
    found = _required(prediction.heatmaps, "a heatmap head")
    cells, weights, _ = _landmark_labels(found, targets)
    points = LANDMARKS_WITH_HEELS[: cells.shape[1]]
    errors = decode(found.log_cells.exp()).uv - take(targets.uvd[..., :2], points)
    tolerances = constant(OKS_TOLERANCES[: len(points)], errors)
    distances = ((errors.square().sum(-1) + 1e-6).sqrt() / tolerances).log1p()
    return labelled_mean(distances, weights)


def visibility(prediction: Prediction, targets: MeshTargets) -> Tensor:
    """Cross-entropy of whether present landmarks are visible or hidden."""
    found = _required(prediction.heatmaps, "a heatmap head")
    states = _landmark_labels(found, targets)[2]
    errors = F.binary_cross_entropy_with_logits(
        _required(found.visibility, "VisibilityHeatmaps"),
        (states == Visibility.VISIBLE).float(),
        reduction="none",
    )
    return labelled_mean(errors, (states >= Visibility.HIDDEN).float())


def depth_hints(prediction: Prediction, targets: MeshTargets) -> Tensor:
    """L1 on the depths that the maps give for landmarks in view, and twice on their steps."""
    hints = _required(prediction.lifted.depth_hints, "PriorLifting")
    weights = take(targets.points_weights * targets.in_view, LANDMARKS)
    errors = hints - take(targets.uvd[..., 2], LANDMARKS)
    steps = labelled_mean(depth_steps(errors).abs(), weights * take(weights, LANDMARK_PARENTS))
    return labelled_mean(errors.abs(), weights) + 2 * steps


def _map_errors(prediction: Prediction) -> Tensor:
    return _required(prediction.reconstructed, "maps").float() - prediction.feats[-1]


def reconstruction_l1(prediction: Prediction, _: MeshTargets) -> Tensor:
    """Absolute difference between the maps before masking and after reconstruction."""
    return _map_errors(prediction).abs().mean()


def reconstruction_mse(prediction: Prediction, _: MeshTargets) -> Tensor:
    """Squared difference between the maps before masking and after reconstruction."""
    return _map_errors(prediction).square().mean()


def neck_reconstruction_mse(prediction: Prediction, _: MeshTargets) -> Tensor:
    """The same for a reconstruction module in the neck, the paper's "2D part"."""
    return neck_reconstruction_error(prediction.feats)


def vertices(prediction: SurfacePrediction, targets: MeshTargets) -> Tensor:
    """L1, in metres, at the graph's nodes. Unlike the vertices, they cover the surface evenly."""
    true = prediction.mesh.body(targets.rotations, targets.betas).vertices
    errors = prediction.mesh.down(prediction.vertices - true).abs()
    return labelled_mean(errors, targets.body_weights)


def mesh_joints(prediction: SurfacePrediction, targets: MeshTargets) -> Tensor:
    """L1, in metres, on the points that are regressed from the mesh."""
    return labelled_mean((prediction.points_cam - targets.points_cam).abs(), targets.points_weights)


def projected(prediction: SurfacePrediction, targets: MeshTargets) -> Tensor:
    """L1, in crop widths, on the projections of those points."""
    errors = (prediction.points_uv - targets.uvd[..., :2]).abs()
    return labelled_mean(errors, targets.uvd_weights[..., :2])


def scores(prediction: SurfacePrediction, targets: MeshTargets) -> Tensor:
    """Cross-entropy of whether each point shows, and is projected near its label."""
    errors = (prediction.points_uv.detach() - targets.uvd[..., :2]).norm(dim=-1)
    states = targets.visibility
    unseen = (states == Visibility.ABSENT) | (states == Visibility.HIDDEN)
    found = (errors < _NEAR) & ~unseen
    known = torch.maximum(targets.uvd_weights[..., 0], unseen.float())
    # Unlike the cross-entropy of probabilities, this passes a NaN on, which stops the run clearly.
    logits = prediction.point_scores.logit(1e-6)
    entropy = F.binary_cross_entropy_with_logits(logits, found.float(), reduction="none")
    return labelled_mean(entropy, known)


_SURFACE_TERMS = (vertices, mesh_joints, projected, scores)
TERMS: dict[str, Callable[[Any, MeshTargets], Tensor]] = {
    term.__name__: term
    for term in (
        *(uvd, volumes, joints, bone_directions, bone_lengths, betas, rotations, twists, camera),
        *(heatmaps, keypoints, visibility, depth_hints),
        *(reconstruction_l1, reconstruction_mse, neck_reconstruction_mse),
        *_SURFACE_TERMS,
    )
}
LABELS_NEEDED = {
    **dict.fromkeys(("uvd", "volumes", "heatmaps", "keypoints", "visibility"), "2D"),
    **dict.fromkeys(("projected", "scores"), "2D"),
    **dict.fromkeys(("joints", "mesh_joints", "bone_directions", "camera", "depth_hints"), "3D"),
    **dict.fromkeys(("betas", "rotations", "vertices"), "body"),
    "twists": "twist",
}


@MODELS.register_module()
class MeshLoss(nn.Module):
    """A weighted choice of the terms above. A weight of 0 switches a term off.

    Args:
        weights: Each term's weight, by the name of its function.
        late_weights: Weights that replace those from ``late_epoch`` on, counted from 0. A term
            that is 0 in ``weights`` stays off.
        scratch_weights: Further terms, for a run that has no stage one or checkpoint to start from.
    """

    def __init__(
        self,
        weights: dict[str, float],
        late_weights: dict[str, float] | None = None,
        late_epoch: int = 0,
        scratch_weights: dict[str, float] | None = None,
    ) -> None:
        super().__init__()
        self.weights, self.late_epoch = dict(weights), late_epoch
        self.late_weights, self.scratch_weights = late_weights or {}, scratch_weights or {}
        if unknown := {*weights, *self.late_weights, *self.scratch_weights} - TERMS.keys():
            raise InputError(f"Unknown loss terms {sorted(unknown)}. Choose from {list(TERMS)}.")
        if not any(weights.values()):
            raise InputError("Every term of model.head.loss.weights is switched off.")

    def active_weights(self, late: bool) -> dict[str, float]:
        """The terms that count in this run, before or from ``late_epoch``."""
        weights = self.weights
        if MessageHub.get_current_instance().get_info(FROM_SCRATCH):
            weights = {**self.scratch_weights, **weights}
        if late:
            weights = {**weights, **self.late_weights}
        switched_off = {name for name, weight in self.weights.items() if weight == 0}
        return {name: w for name, w in weights.items() if w and name not in switched_off}

    def forward(
        self, prediction: Prediction | SurfacePrediction, targets: MeshTargets
    ) -> dict[str, Tensor]:
        epoch = MessageHub.get_current_instance().get_info("epoch") or 0
        losses = {}
        for name, weight in self.active_weights(epoch >= self.late_epoch).items():
            if (TERMS[name] in _SURFACE_TERMS) != isinstance(prediction, SurfacePrediction):
                raise InputError(f"The loss term '{name}' is for another kind of head.")
            losses[f"loss_{name}"] = weight * TERMS[name](prediction, targets)
        # The sum of no elements is 0, and reaches the layers whose terms are switched off.
        first = next(iter(losses))
        losses[first] = losses[first] + sum(output[:0].sum() for output in _outputs(prediction))
        return losses


def _outputs(record: tuple) -> Iterator[Tensor]:
    for value in record:
        if isinstance(value, tuple):
            yield from _outputs(value)
        elif isinstance(value, Tensor) and value.requires_grad:
            yield value


@MODELS.register_module(name="DCGNetLoss")
def dcgnet_loss(vertices: float = 1, joints: float = 1, projected: float = 1) -> MeshLoss:
    """DC-GNet's three terms, as the configs that runs of version 0.1 stored name them."""
    return MeshLoss({"vertices": vertices, "mesh_joints": joints, "projected": projected})
