"""DC-GNet's head: an initial mesh, pixel-aligned features at its nodes, and the refined mesh."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from mmpose.registry import MODELS
from mmpose.structures import PoseDataSample
from torch import Tensor, nn

from feater_mm.errors import InputError
from feater_mm.geometry.camera import UPRIGHT_FROM_CAM, cam_to_uv, fit_crop_camera
from feater_mm.geometry.kinematics import local_rotations, world_rotations
from feater_mm.geometry.rotations import nearest_rotation
from feater_mm.geometry.skeleton import CHILDREN, NUM_BETAS, NUM_ROTATIONS, PARENTS, POINT
from feater_mm.models.heads.mesh_head import Features, MeshHead, targets_of
from feater_mm.models.losses import SurfacePrediction
from feater_mm.models.records import full_precision
from feater_mm.structures.mesh_output import MeshOutput
from feater_mm.utils.constants import constant, take

# What completion hides: everything from one of these joints outwards.
LIMB_ROOTS = [
    POINT[name]
    for name in (
        "neck",
        *(
            f"{side}_{joint}"
            for side in ("left", "right")
            for joint in ("shoulder", "elbow", "hip", "knee")
        ),
    )
]
_OFFSET_UNIT, _HIDDEN_OFFSET_UNIT = 0.1, 0.5  # metres
_OWN_FEATURES = 10


def _descends(joint: int, root: int) -> bool:
    return joint == root or (joint > 0 and _descends(PARENTS[joint], root))


_IN_LIMB = torch.tensor([[_descends(j, root) for j in range(NUM_ROTATIONS)] for root in LIMB_ROOTS])


class _Start(NamedTuple):
    mesh: MeshOutput
    camera: Tensor  # (B, 3)
    hidden: Tensor  # (B, N, 1) 1 at the nodes that completion hides


@MODELS.register_module()
class DCGNetHead(MeshHead):
    """Refines an initial mesh vertex by vertex.

    Args:
        in_channels: Of the maps.
        initial: A ``MeshRegressor``, which trains along; or a ``FeatERMeshHead``, which is frozen,
            and whose 2D keypoints are kept.
        mesh: The ``DCGNet``. The initial head takes its body.
        loss: A ``MeshLoss`` of ``vertices``, ``mesh_joints``, ``projected`` and ``scores``.
        completion: The chance, in training, that each of nine limbs is hidden from the network.
        hidden_in_tests: Hide the limb from this joint on, outside training, to measure completion.
    """

    def __init__(
        self,
        in_channels: int,
        initial: dict,
        mesh: dict,
        loss: dict,
        picture_channels: int = 32,
        completion: float = 0.1,
        hidden_in_tests: str | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.mesh = MODELS.build({**mesh, "in_channels": _OWN_FEATURES + picture_channels})
        self.refines = "mesh" in initial
        if self.refines:
            initial = {**initial, "mesh": {**initial["mesh"], "body": mesh["body"]}}
        self.initial = MODELS.build(initial).requires_grad_(not self.refines)
        self.focal = self.initial.focal
        self.picture = nn.Conv2d(in_channels, picture_channels, 1)
        self.loss_module = MODELS.build(loss)
        self.completion = completion
        self.hidden_in_tests = LIMB_ROOTS.index(POINT[hidden_in_tests]) if hidden_in_tests else None

    def train(self, mode: bool = True) -> DCGNetHead:
        super().train(mode)
        self.initial.train(mode and not self.refines)
        return self

    def _regressed(self, maps: Tensor) -> tuple[MeshOutput, Tensor]:
        body, (offsets, camera, scores) = self.mesh.body, self.initial(maps)
        with full_precision(maps):
            facing = constant(UPRIGHT_FROM_CAM, offsets)
            still = torch.cat(
                [facing[None], torch.eye(3, device=offsets.device).expand(NUM_ROTATIONS - 1, 3, 3)]
            )
            pelvis, zero = body.point_template[0], torch.zeros_like(camera[:, :1, None])
            template = MeshOutput(
                (body.template - pelvis) @ facing + zero,
                still + zero[..., None],
                zero[:, 0].expand(-1, NUM_BETAS),
                (body.point_template - pelvis) @ facing + zero,
                zero,
                scores,
            )
            mesh = self._moved(template, self.mesh.up0 @ offsets, camera)
        return mesh, camera

    def _moved(self, mesh: MeshOutput, offsets: Tensor, camera: Tensor) -> MeshOutput:
        """Moving the whole mesh, rather than rebuilding it from the nodes, keeps its detail."""
        point_offsets = self.mesh.node_regressor @ offsets
        vertices = mesh.vertices + self.mesh.up(offsets) - point_offsets[:, :1]
        points = mesh.points_cam + point_offsets - point_offsets[:, :1]
        uv = mesh.points_uv if self.refines else cam_to_uv(points, camera, self.focal)
        rotations = mesh.rotations if self.training else self._fitted(mesh, vertices)
        return mesh._replace(
            vertices=vertices, rotations=rotations, points_cam=points, points_uv=uv
        )

    def _fitted(self, before: MeshOutput, vertices: Tensor) -> Tensor:
        """The rotations after turning each bone as its part of the surface has turned."""
        skin = self.mesh.body.skin_weights[self.mesh.nodes].T + 1e-6
        skin = skin / skin.sum(1, keepdim=True)
        old, new = self.mesh.down(before.vertices), self.mesh.down(vertices)
        products = skin @ (new[..., :, None] * old[..., None, :]).flatten(2)
        means = (skin @ new)[..., :, None] * (skin @ old)[..., None, :]
        turns = nearest_rotation(products.view(means.shape) - means)
        return local_rotations(turns @ world_rotations(before.rotations))

    def _camera_of(self, mesh: MeshOutput) -> Tensor:
        """The crop camera that lays the mesh on the points that were seen."""
        weights = mesh.point_scores.square() + 1e-3
        return fit_crop_camera(mesh.points_cam, mesh.points_uv, weights, self.focal)

    def _start(self, maps: Tensor, flipped_maps: Tensor | None) -> _Start:
        if self.refines:
            with torch.no_grad():
                mesh = self.initial.solve(maps, flipped_maps)
            with full_precision(maps):
                camera = self._camera_of(mesh)
        elif flipped_maps is None:
            mesh, camera = self._regressed(maps)
        else:
            raise InputError("A regressed mesh has no flip test: its vertices have no mirror map.")

        if self.training:
            return self._hide(
                mesh,
                camera,
                torch.rand(len(maps), len(LIMB_ROOTS), device=maps.device) < self.completion,
            )
        if self.hidden_in_tests is not None:
            chosen = torch.arange(len(LIMB_ROOTS), device=maps.device) == self.hidden_in_tests
            return self._hide(mesh, camera, chosen[None])
        return _Start(mesh, camera, torch.zeros_like(self.mesh.down(mesh.vertices)[..., :1]))

    def _hide(self, mesh: MeshOutput, camera: Tensor, chosen: Tensor) -> _Start:
        """Collapse the chosen limbs (B, 9) into the joints that they hang from."""
        body = self.mesh.body
        with full_precision(mesh.vertices):
            bones = constant(_IN_LIMB, chosen) * chosen[..., None]
            bones = (bones & (bones.cumsum(1) == 1)).to(mesh.vertices)  # A whole arm comes first.
            shares = body.skin_weights @ bones.mT
            share = shares.sum(2, keepdim=True).expand(len(camera), -1, -1)
            offsets = shares @ take(mesh.points_cam, LIMB_ROOTS) - share * mesh.vertices
            points = mesh.points_cam + body.point_regressor @ offsets
        collapsed = mesh._replace(vertices=mesh.vertices + offsets, points_cam=points)
        return _Start(collapsed, camera, self.mesh.down(share))

    def _refine(self, maps: Tensor, start: _Start) -> MeshOutput:
        mesh, camera, hidden = start
        picture = self.picture(maps).float()
        with full_precision(maps):
            nodes = self.mesh.down(mesh.vertices)
            skin = self.mesh.body.skin_weights[self.mesh.nodes]
            uv = cam_to_uv(nodes, camera, self.focal).detach()
            sampled = F.grid_sample(picture, 2 * uv[:, None], align_corners=False)
            pixel_aligned = sampled[:, :, 0].transpose(1, 2)
            # The score and the reprojection error of the ends of each node's bones.
            errors = mesh.points_uv - cam_to_uv(mesh.points_cam, camera, self.focal)
            seen = torch.cat([mesh.point_scores[..., None], (20 * errors).tanh()], 2).detach()
            ends = skin @ torch.cat([seen[:, :NUM_ROTATIONS], take(seen, CHILDREN)], 2)
            features = torch.cat(
                [4 * nodes, hidden, torch.cat([ends, pixel_aligned], 2) * (1 - hidden)], 2
            )
        offsets = self.mesh(features)
        with full_precision(maps):
            return self._moved(
                mesh, offsets * (_OFFSET_UNIT + _HIDDEN_OFFSET_UNIT * hidden), camera
            )

    def network(self, maps: Tensor) -> None:
        if self.refines:
            self.initial.network(maps)
        else:
            self.initial(maps)
        self.picture(maps)
        self.mesh(maps.new_empty(1, len(self.mesh.nodes), self.mesh.embed.in_features))

    def solve(self, maps: Tensor, flipped_maps: Tensor | None = None) -> MeshOutput:
        return self._refine(maps, self._start(maps, flipped_maps))

    def loss(
        self, feats: Features, batch_data_samples: list[PoseDataSample], train_cfg: Any = None
    ) -> dict[str, Tensor]:
        targets, start = targets_of(batch_data_samples), self._start(feats[-1], None)
        mesh = self._refine(feats[-1], start)
        with full_precision(mesh.vertices):
            # As in inference, a refined mesh is placed where it fits the keypoints.
            camera = self._camera_of(mesh).detach() if self.refines else start.camera
            uv = cam_to_uv(mesh.points_cam, camera, self.focal)
            prediction = SurfacePrediction(
                mesh.vertices, mesh.points_cam, uv, mesh.point_scores, self.mesh
            )
            return self.loss_module(prediction, targets)
