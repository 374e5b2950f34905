"""A lifting head without a volume: landmarks and their depths go through a learned pose prior.

The prior sees no pixels, so ``tools/train_pose_prior.py`` can teach it millions of poses in
minutes. It completes hidden limbs, and keeps the short bones that steer the kinematics coherent.
"""

import torch
from mmengine.model import BaseModule
from mmpose.registry import MODELS
from torch import Tensor, nn

from feater_mm.errors import InputError
from feater_mm.geometry.camera import DEPTH_RANGE, uvd_to_cam
from feater_mm.geometry.skeleton import NUM_BETAS, NUM_POINTS, NUM_ROTATIONS, POINT, POINT_NAMES
from feater_mm.models.records import LANDMARKS, Landmarks, LiftedPose, full_precision
from feater_mm.weights.fit import MustFit

_NUM_TWISTS = NUM_ROTATIONS - 1
_HINT_TO_UNIT = 2 * DEPTH_RANGE  # brings a d of half a metre to 1
_IS_LEG = [POINT_NAMES[point].endswith(("knee", "ankle", "toe")) for point in LANDMARKS]
_SAME_PLACE = {POINT[f"{side}_hip"]: POINT[f"{side}_photo_hip"] for side in ("left", "right")}
# Each point's landmark; those without one get an extra slot, of score 0.
_LANDMARK_OF = [
    LANDMARKS.index(point) if point in LANDMARKS else len(LANDMARKS)
    for point in (_SAME_PLACE.get(point, point) for point in range(NUM_POINTS))
]


@MODELS.register_module()
class PosePrior(MustFit, BaseModule):
    """A residual perceptron from noisy, incomplete landmarks to a whole 3D skeleton.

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
        self.sizes = [4 * NUM_POINTS, NUM_BETAS, 2 * _NUM_TWISTS, 1]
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
        trust = (4 * scores - 0.4).clamp(0, 1)
        # The prior sees the same figure wherever it is in the crop, and however large.
        share = (trust + 1e-3) / (trust + 1e-3).sum(1, keepdim=True)
        centre = (share * uv).sum(1, keepdim=True)
        spread = ((share * (uv - centre).square()).sum((1, 2), keepdim=True) + 0.05**2).sqrt()
        figure = (uv - centre) / spread
        seen = torch.cat([figure * trust, depths[..., None] * _HINT_TO_UNIT * trust, scores], 2)
        framing = torch.cat([4 * centre, (4 * spread).log()], 2)

        hidden = self.embed(torch.cat([seen.flatten(1), framing[:, 0]], 1)).float()
        for block in self.blocks:
            hidden = hidden + block(hidden)
        with full_precision(hidden):
            points, betas, twists, log_scale = self.out(hidden).split(self.sizes, 1)
            guess, depth, gate = points.unflatten(1, (NUM_POINTS, 4)).split([2, 1, 1], 2)
            figure, trust, scores = (
                nn.functional.pad(part, (0, 0, 0, 1))[:, _LANDMARK_OF]
                for part in (figure, trust, scores)
            )
            # Where a landmark is trusted, its own position is finer than the perceptron's.
            points_uv = centre + spread * torch.lerp(guess, figure, trust * gate.sigmoid())
            uvd = torch.cat([points_uv, (depth - depth[:, :1]) / _HINT_TO_UNIT], 2)
            scale = 2.5 * spread[:, 0] * log_scale.exp()
            camera = torch.cat([scale, points_uv[:, 0] / scale], 1)
            points_cam = uvd_to_cam(uvd, camera, self.focal)
        return LiftedPose(
            uvd, points_cam, scores[..., 0], betas, twists.unflatten(1, (-1, 2)), camera
        )


@MODELS.register_module()
class PriorLifting(BaseModule):
    """Reads each landmark's depth from the maps under its heatmap, and asks a ``PosePrior``.

    The maps also correct the prior's shape and twists, which positions leave open.

    Args:
        hint_noise: Metres of noise on the depths in training. They are learned from synthetic
            people alone, and are less exact on photos than the prior would come to expect.
        leg_scores: Outside training, a knee, ankle or toe counts as unseen below the first score,
            and in full above the second. Nearly every training photo shows legs, so the heatmaps
            find faint ones in people who are cut off at the waist, and would fold them up.
    """

    def __init__(
        self,
        in_channels: int,
        prior: dict,
        hidden_channels: int = 128,
        hint_noise: float = 0.05,
        leg_scores: tuple[float, float] | None = None,
    ) -> None:
        super().__init__()
        self.prior = MODELS.build(prior)
        self.focal, self.hint_noise, self.leg_scores = self.prior.focal, hint_noise, leg_scores
        self.embed = nn.Sequential(nn.Linear(in_channels, hidden_channels), nn.GELU())
        self.to_depth = nn.Parameter(torch.zeros(len(LANDMARKS), hidden_channels))
        self.correct = nn.Sequential(
            nn.Linear(hidden_channels, 16),
            nn.Flatten(),
            nn.Dropout(0.1),
            nn.Linear(16 * len(LANDMARKS), NUM_BETAS + 2 * _NUM_TWISTS),
        )
        nn.init.normal_(self.to_depth, std=0.01)
        nn.init.normal_(self.correct[-1].weight, std=1e-3)  # type: ignore[arg-type]
        nn.init.zeros_(self.correct[-1].bias)  # type: ignore[arg-type]

    def _believed(self, scores: Tensor) -> Tensor:
        if self.training or self.leg_scores is None:
            return scores
        low, high = self.leg_scores
        belief = ((scores - low) / (high - low)).clamp(0, 1)
        return scores * torch.where(torch.tensor(_IS_LEG, device=scores.device), belief, 1)

    def forward(self, maps: Tensor, landmarks: Landmarks) -> LiftedPose:
        with full_precision(maps):
            features = self.embed(landmarks.focus.flatten(2) @ maps.float().flatten(2).mT)
            hints = (features * self.to_depth).sum(2) / _HINT_TO_UNIT
            noise = torch.randn_like(hints) * self.hint_noise / DEPTH_RANGE if self.training else 0
            lifted = self.prior(
                landmarks.uv, hints.detach() + noise, self._believed(landmarks.scores)
            )
            extra = self.correct(features * landmarks.scores[..., None])
        return lifted._replace(
            betas=lifted.betas + extra[:, :NUM_BETAS],
            twists=lifted.twists + 0.3 * extra[:, NUM_BETAS:].unflatten(1, (-1, 2)),
            depth_hints=hints,
        )
