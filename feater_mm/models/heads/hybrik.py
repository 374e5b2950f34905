"""The HybrIK mesh head: joints, twists and shape in, a posed body out."""

from typing import Any

import torch
from mmpose.registry import MODELS
from torch import Tensor, nn

from feater_mm.body import Body, BodyKind, PosedBody
from feater_mm.body.files import WHERE_TO_GET_SMPL
from feater_mm.errors import InputError
from feater_mm.geometry.kinematics import inverse_kinematics
from feater_mm.geometry.skeleton import NUM_JOINTS, bones
from feater_mm.models.records import LiftedPose


class OnBody(nn.Module):
    """A part whose weights, and those before it, are for one kind of body."""

    body_kind: Tensor
    parametric: bool  # whether its rotations and shape give its vertices exactly

    def __init__(self, body: str) -> None:
        super().__init__()
        self.body = Body(body)
        self.register_buffer("body_kind", torch.tensor(int(self.body.kind)))

    def unskinned(self, lifted: LiftedPose) -> tuple[Tensor, PosedBody]:
        """As ``forward``, but a ``parametric`` part may leave the vertices empty, (B, 0, 3)."""
        return self(lifted)

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *args: Any) -> None:
        trained_on = int(state_dict.get(prefix + "body_kind", self.body_kind))
        if trained_on != self.body.kind:
            raise InputError(
                f"The weights were trained on SMPL, not on the open body. {WHERE_TO_GET_SMPL}"
                if trained_on == BodyKind.SMPL
                else f"The weights were trained on the open body, but {self.body.path} is SMPL. "
                "Use the body 'open', which comes with the package, or weights trained on SMPL."
            )
        super()._load_from_state_dict(state_dict, prefix, *args)


@MODELS.register_module()
class HybrIKMesh(OnBody):
    """Solves for the body's rotations, and skins it. It has no parameters.

    Args:
        body: ``"open"``, an SMPL file, or a folder of them.
        max_drift: How far, in metres, the adaptive solver corrects a joint. Training uses the
            naive solver.
        match_size: First scale the joints to the predicted body's size. Otherwise the adaptive
            solver takes a difference in size for drift.
    """

    parametric = True

    def __init__(self, body: str, max_drift: float = 0.015, match_size: bool = False) -> None:
        super().__init__(body)
        self.max_drift, self.match_size = max_drift, match_size

    def solve(self, lifted: LiftedPose) -> Tensor:
        """Local rotations (B, 24, 3, 3). Their gradient reaches the twists and the shape only."""
        joints = lifted.points_cam[:, :NUM_JOINTS].detach()
        rest = self.body.rest_points(lifted.betas)[:, :NUM_JOINTS]
        if self.match_size:
            wanted, given = (bones(x).norm(dim=-1).sum(1) for x in (rest.detach(), joints))
            joints = joints * (wanted / given.clamp(min=1e-6))[:, None, None]
        return inverse_kinematics(
            joints, rest, lifted.twists, None if self.training else self.max_drift
        )

    def forward(self, lifted: LiftedPose) -> tuple[Tensor, PosedBody]:
        rotations = self.solve(lifted)
        return rotations, self.body(rotations, lifted.betas)

    def unskinned(self, lifted: LiftedPose) -> tuple[Tensor, PosedBody]:
        rotations = self.solve(lifted)
        points = self.body.exact_points(rotations, lifted.betas)
        return rotations, PosedBody(points[:, :0], points)
