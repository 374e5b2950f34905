"""A lifting head without a volume: landmarks and their depths go through a learned pose prior.

The prior sees no pixels, so ``tools/train_pose_prior.py`` can train it on millions of poses in
minutes. It completes hidden limbs, and keeps the short bones that steer the kinematics coherent.
"""

import torch
import torch.nn.functional as F
from mmengine.model import BaseModule
from mmpose.registry import MODELS
from torch import Tensor, nn

from feater_mm.errors import InputError
from feater_mm.geometry.camera import DEPTH_RANGE, uvd_to_cam
from feater_mm.geometry.skeleton import (
    LANDMARK_PARENTS,
    LANDMARKS,
    NUM_BETAS,
    NUM_LIFTED_POINTS,
    NUM_ROTATIONS,
    landmark_of_points,
    summed_steps,
)
from feater_mm.models.heads.heatmap import bump
from feater_mm.models.records import Landmarks, LiftedPose, full_precision
from feater_mm.utils.constants import constant, take

_NUM_TWISTS = NUM_ROTATIONS - 1
_HINT_TO_UNIT = 2 * DEPTH_RANGE  # brings a d of half a metre to 1
# In training. On photos the steps are less exact, and shorter, than the prior would come to expect.
_STEP_NOISE = 0.035  # metres
_STEP_GAINS = 0.7, 1.05
_LANDMARK_OF = landmark_of_points(LANDMARKS)[:NUM_LIFTED_POINTS]


@MODELS.register_module()
class PosePrior(BaseModule):
    """A residual MLP from noisy, incomplete landmarks to a whole 3D skeleton.

    Args:
        focal: The crop camera's focal length, in crop widths.
    """

    def __init__(
        self, focal: float, width: int = 512, num_blocks: int = 4, init_cfg: dict | None = None
    ) -> None:
        super().__init__(init_cfg)
        self.focal = focal
        self.embed = nn.Linear(4 * len(LANDMARKS) + 3, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(width), nn.Linear(width, width), nn.GELU(), nn.Linear(width, width)
            )
            for _ in range(num_blocks)
        )
        self.sizes = [4 * NUM_LIFTED_POINTS, NUM_BETAS, 2 * _NUM_TWISTS, 1]
        self.out = nn.Linear(width, sum(self.sizes))
        nn.init.normal_(self.out.weight, std=1e-3)

    def init_weights(self) -> None:
        try:
            super().init_weights()
        except InputError as error:
            raise InputError(
                f"{self.init_cfg['checkpoint']}: expected this config's pose prior, which "
                "`python tools/train_pose_prior.py CONFIG` writes."
            ) from error

    def forward(self, uv: Tensor, depths: Tensor, scores: Tensor) -> LiftedPose:
        """Lift landmarks given by ``uv`` (B, L, 2), d (B, L) and scores (B, L)."""
        scores = scores[..., None]
        confidence = (4 * scores - 0.4).clamp(0, 1)
        # Normalising makes the prior invariant to the person's position and scale.
        weights = (confidence + 1e-3) / (confidence + 1e-3).sum(1, keepdim=True)
        centre = (weights * uv).sum(1, keepdim=True)
        spread = ((weights * (uv - centre).square()).sum((1, 2), keepdim=True) + 0.05**2).sqrt()
        normalised_uv = (uv - centre) / spread
        inputs = torch.cat(
            [normalised_uv * confidence, depths[..., None] * _HINT_TO_UNIT * confidence, scores], 2
        )
        framing = torch.cat([4 * centre, (4 * spread).log()], 2)

        hidden = self.embed(torch.cat([inputs.flatten(1), framing[:, 0]], 1)).float()
        for block in self.blocks:
            hidden = hidden + block(hidden)
        with full_precision(hidden):
            points, betas, twists, log_scale = self.out(hidden).split(self.sizes, 1)
            regressed_uv, depth, gate = points.reshape(-1, NUM_LIFTED_POINTS, 4).split([2, 1, 1], 2)
            normalised_uv, confidence, scores = (
                take(nn.functional.pad(part, (0, 0, 0, 1)), _LANDMARK_OF)
                for part in (normalised_uv, confidence, scores)
            )
            # A confident landmark's own position is more exact than the MLP's.
            points_uv = centre + spread * torch.lerp(
                regressed_uv, normalised_uv, confidence * gate.sigmoid()
            )
            uvd = torch.cat([points_uv, (depth - depth[:, :1]) / _HINT_TO_UNIT], 2)
            scale = 2.5 * spread[:, 0] * log_scale.exp()
            camera = torch.cat([scale, points_uv[:, 0] / scale], 1)
            points_cam = uvd_to_cam(uvd, camera, self.focal)
        return LiftedPose(
            uvd, points_cam, scores[..., 0], betas, twists.reshape(-1, _NUM_TWISTS, 2), camera
        )


@MODELS.register_module()
class PriorLifting(BaseModule):
    """Regresses depths from heatmap-pooled features, and lifts them through a ``PosePrior``.

    Each landmark's depth is a step from its parent's, pooled at both ends and in the middle: which
    way a limb points shows on the limb, but its distance from the pelvis does not. The maps also
    correct the prior's shape and twists, which positions leave open.
    """

    def __init__(self, in_channels: int, prior: dict, hidden_channels: int = 192) -> None:
        super().__init__()
        self.prior = MODELS.build(prior)
        self.focal = self.prior.focal
        self.embed = nn.Linear(3 * in_channels + 2, hidden_channels)
        self.identity = nn.Parameter(torch.zeros(len(LANDMARKS), hidden_channels))
        self.to_step = nn.Parameter(torch.zeros(len(LANDMARKS), hidden_channels))
        self.correct = nn.Sequential(
            nn.Linear(hidden_channels, 16),
            nn.Flatten(),
            nn.Dropout(0.1),
            nn.Linear(16 * len(LANDMARKS), NUM_BETAS + 2 * _NUM_TWISTS),
        )
        nn.init.normal_(self.to_step, std=0.01)
        nn.init.normal_(self.correct[-1].weight, std=1e-3)  # type: ignore[arg-type]
        nn.init.zeros_(self.correct[-1].bias)  # type: ignore[arg-type]

    def _features(self, maps: Tensor, landmarks: Landmarks) -> Tensor:
        """The features (B, L, hidden) of the link from each landmark to its parent."""
        uv, parent_uv = landmarks.uv, take(landmarks.uv, LANDMARK_PARENTS)
        height, width = maps.shape[2:]
        cells = ((uv + parent_uv) / 2 + 0.5) * constant((width, height), uv) - 0.5
        middle = bump(cells, maps, 1.5, 2).flatten(2)
        values = maps.float().flatten(2).mT
        own = landmarks.focus.flatten(2) @ values
        between = middle @ values / middle.sum(2, keepdim=True)
        inputs = torch.cat([own, between, take(own, LANDMARK_PARENTS), 10 * (uv - parent_uv)], 2)
        return F.gelu(self.embed(inputs) + self.identity)

    def forward(self, maps: Tensor, landmarks: Landmarks) -> LiftedPose:
        landmarks = Landmarks(*(part[:, : len(LANDMARKS)] for part in landmarks[:3]))  # no heels
        with full_precision(maps):
            features = self._features(maps, landmarks)
            steps = (features * self.to_step).sum(2) / (4 * _HINT_TO_UNIT)
            given = _disturbed(steps.detach()) if self.training else steps.detach()
            lifted = self.prior(landmarks.uv, summed_steps(given), landmarks.scores)
            extra = self.correct(features * landmarks.scores[..., None])
        return lifted._replace(
            betas=lifted.betas + extra[:, :NUM_BETAS],
            twists=lifted.twists + 0.3 * extra[:, NUM_BETAS:].reshape(-1, _NUM_TWISTS, 2),
            depth_hints=summed_steps(steps),
        )


def _disturbed(steps: Tensor) -> Tensor:
    gains = torch.empty_like(steps[:, :1]).uniform_(*_STEP_GAINS)
    return steps * gains + torch.randn_like(steps) * _STEP_NOISE / DEPTH_RANGE
