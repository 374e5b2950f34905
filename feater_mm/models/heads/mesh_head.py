"""The head of a mesh model. Each stage is a registered child, so one config key replaces it."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.structures import InstanceData
from mmpose.models.heads import BaseHead
from mmpose.registry import MODELS
from mmpose.structures import PoseDataSample
from torch import Tensor

from feater_mm.geometry.camera import cam_to_uv, fit_crop_camera
from feater_mm.geometry.skeleton import (
    ANCHORS,
    COCO_POINTS,
    LANDMARKS_WITH_HEELS,
    MIRROR,
    NUM_POINTS,
    landmark_of_points,
    mirror_points,
    mirror_twists,
)
from feater_mm.models.heads.landmarks import find_landmarks
from feater_mm.models.losses import Prediction
from feater_mm.models.records import Heatmaps, Landmarks, LiftedPose, full_precision
from feater_mm.structures.mesh_output import MeshOutput, unbiased_uv
from feater_mm.targets import MeshTargets, Visibility
from feater_mm.utils.constants import take

Features = tuple[Tensor, ...]

_LANDMARK_OF = landmark_of_points(LANDMARKS_WITH_HEELS)
# Indexes the points, followed by the landmarks.
_LANDMARK_ELSE_POINT = [
    NUM_POINTS + LANDMARKS_WITH_HEELS.index(point) if point in LANDMARKS_WITH_HEELS else point
    for point in range(NUM_POINTS)
]
_MIN_PEAK_SCORE = 0.05  # Below it, a heatmap's peak gives way to the lifting head's guess.


def targets_of(samples: list[PoseDataSample]) -> MeshTargets:
    """A batch's labels."""
    labels = [sample.gt_instance_labels for sample in samples]
    return MeshTargets(*(torch.cat([x[key] for x in labels]) for key in MeshTargets._fields))


class MeshHead(BaseHead):
    """What inference, metrics and export need of a head. Its child ``mesh`` is an ``OnBody``."""

    def solve(self, maps: Tensor, flipped_maps: Tensor | None = None) -> MeshOutput:
        """The mesh in the maps; with those of the mirrored crop, the mean of the two views."""
        raise NotImplementedError

    def solve_unskinned(self, maps: Tensor, flipped_maps: Tensor | None = None) -> MeshOutput:
        """As ``solve``, but the vertices may be empty, (B, 0, 3), if the parameters give them."""
        return self.solve(maps, flipped_maps)

    def network(self, maps: Tensor) -> None:
        """Run the learned layers and nothing that depends on the body, to have them counted."""
        raise NotImplementedError

    def forward(self, feats: Features) -> MeshOutput:
        return self.solve(feats[-1])

    def predict(
        self, feats: Any, batch_data_samples: list[PoseDataSample], test_cfg: dict | None = None
    ) -> list[InstanceData]:
        """COCO's 17 ``keypoints``, which the estimator maps to the image, and the mesh's fields."""
        flip_test = bool(test_cfg and test_cfg.get("flip_test"))
        views = [view[-1] for view in feats] if flip_test else [feats[-1]]
        output = MeshOutput(*(part.detach().cpu() for part in self.solve(*views)))
        points_uv = unbiased_uv(output, batch_data_samples[0].input_size[0], flip_test)
        predictions = []
        for index, sample in enumerate(batch_data_samples):
            fields = {name: part[index, None].numpy() for name, part in output._asdict().items()}
            uv, _ = points_uv[index, None], fields.pop("points_uv")
            predictions.append(
                InstanceData(
                    keypoints=((uv[:, COCO_POINTS] + 0.5) * sample.input_size).astype("float32"),
                    keypoint_scores=fields["point_scores"][:, COCO_POINTS],
                    points_img=(uv * sample.input_scale + sample.input_center).astype("float32"),
                    **fields,
                )
            )
        return predictions


def is_mesh_model(model: Any) -> bool:
    """Whether a pose estimator, built or as its config, has a mesh head."""
    head = getattr(model, "head", None)
    kind = head["type"] if isinstance(head, dict) else type(head)
    kind = MODELS.get(kind) if isinstance(kind, str) else kind
    return isinstance(kind, type) and issubclass(kind, MeshHead)


@MODELS.register_module()
class FeatERMeshHead(MeshHead):
    """Refined maps in; 2D keypoints, 3D joints and a mesh out.

    Args:
        lifting: Makes a ``LiftedPose`` from the maps, and from the landmarks if there are any.
        mesh: Makes a posed body from that.
        heatmap: Finds 2D landmarks, for a lifting head that needs them.
        reconstruction: Comes between the neck and the lifting head.
    """

    def __init__(
        self,
        lifting: dict,
        mesh: dict,
        loss: dict,
        heatmap: dict | None = None,
        reconstruction: dict | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.heatmap = MODELS.build(heatmap) if heatmap else None
        self.reconstruction = (
            MODELS.build(reconstruction) if reconstruction else torch.nn.Identity()
        )
        self.lifting = MODELS.build(lifting)
        self.focal = self.lifting.focal
        self.mesh = MODELS.build(mesh)
        self.loss_module = MODELS.build(loss)

    def init_weights(self) -> None:
        if hasattr(self.lifting, "mean_betas"):
            self.lifting.mean_betas.copy_(self.mesh.body.mean_betas())
        super().init_weights()

    def network(self, maps: Tensor) -> None:
        self.lift(maps)

    def lift(self, maps: Tensor, flipped_maps: Tensor | None = None) -> LiftedPose:
        """The skeleton in the maps; with those of the mirrored crop, the mean of the two."""
        views = [maps] if flipped_maps is None else [maps, flipped_maps]
        landmarks: list[Any] = [None] * len(views)
        if self.heatmap:
            landmarks = find_landmarks([self.heatmap(view) for view in views])
        poses = [
            self.lifting(self.reconstruction(view), found)
            for view, found in zip(views, landmarks, strict=True)
        ]
        lifted = poses[0] if flipped_maps is None else _flip_average(*poses)
        return lifted._replace(landmarks=landmarks[0])

    def solve(self, maps: Tensor, flipped_maps: Tensor | None = None) -> MeshOutput:
        return self._output(self.lift(maps, flipped_maps), self.mesh)

    def solve_unskinned(self, maps: Tensor, flipped_maps: Tensor | None = None) -> MeshOutput:
        return self._output(self.lift(maps, flipped_maps), self.mesh.unskinned)

    def _output(self, lifted: LiftedPose, pose_body: Callable) -> MeshOutput:
        with full_precision(lifted.uvd):
            rotations, (vertices, points) = pose_body(lifted)
            uv, scores, count = lifted.uvd[..., :2], lifted.scores, lifted.uvd.shape[1]
            if count < points.shape[1]:  # The mesh supplies the points that were not lifted.
                camera = fit_crop_camera(points[:, :count], uv, scores + 1e-3, self.focal)
                uv = torch.cat([uv, cam_to_uv(points[:, count:], camera, self.focal)], 1)
                scores = torch.cat([scores, take(scores, ANCHORS[count:])], 1)
            if lifted.landmarks is not None and lifted.landmarks.reported_scores is not None:
                uv = _with_landmarks(uv, lifted.landmarks)
                scores = take(F.pad(lifted.landmarks.reported_scores, (0, 1)), _LANDMARK_OF)
        return MeshOutput(vertices, rotations, lifted.betas, points, uv, scores)

    def loss(
        self, feats: Features, batch_data_samples: list[PoseDataSample], train_cfg: Any = None
    ) -> dict[str, Tensor]:
        targets = targets_of(batch_data_samples)
        maps, landmarks, heatmaps = feats[-1], None, None
        if self.heatmap:
            heatmaps = self.heatmap(maps)
            with torch.no_grad():
                (landmarks,) = find_landmarks([heatmaps])
            targets = _weighted_by_presence(targets, heatmaps)
        reconstructed = self.reconstruction(maps)
        lifted = self.lifting(reconstructed, landmarks)
        with full_precision(maps):
            prediction = Prediction(lifted, self.mesh, feats, reconstructed, heatmaps)
            return self.loss_module(prediction, targets)


def _with_landmarks(uv: Tensor, landmarks: Landmarks) -> Tensor:
    """All points (B, P, 2), with the heatmaps' positions for the landmarks that they found."""
    confidence = (landmarks.scores[..., None] / _MIN_PEAK_SCORE).clamp(max=1)
    found = torch.lerp(take(uv, LANDMARKS_WITH_HEELS), landmarks.uv, confidence)
    return take(torch.cat([uv, found], 1), _LANDMARK_ELSE_POINT)


def _weighted_by_presence(targets: MeshTargets, heatmaps: Heatmaps) -> MeshTargets:
    """Weigh pseudo-labels, whose visibility is unknown, by the predicted presence.

    The model that made them also guesses faces from behind, and legs that are out of view.
    """
    presence = F.pad(heatmaps.presence.detach().sigmoid(), (0, 1), value=1)
    points = LANDMARKS_WITH_HEELS[: heatmaps.presence.shape[1]]
    columns = [points.index(p) if p in points else len(points) for p in range(NUM_POINTS)]
    weights = take(presence, columns).to(targets.in_view)
    weights = torch.where(targets.visibility == Visibility.UNKNOWN, weights, 1)
    return targets._replace(uvd_weights=targets.uvd_weights * weights[..., None])


def _flip_average(plain: LiftedPose, flipped: LiftedPose) -> LiftedPose:
    """Average skeletons, never meshes or rotations: the kinematics runs on the mean."""
    centred = [pose.points_cam - pose.points_cam[:, :1] for pose in (plain, flipped)]
    return plain._replace(
        uvd=(plain.uvd + mirror_points(flipped.uvd)) / 2,
        points_cam=(centred[0] + mirror_points(centred[1])) / 2,
        scores=(plain.scores + take(flipped.scores, MIRROR[: plain.scores.shape[1]])) / 2,
        betas=(plain.betas + flipped.betas) / 2,
        twists=(plain.twists + mirror_twists(flipped.twists)) / 2,
    )
