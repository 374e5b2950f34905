"""Heatmap heads that find the 2D landmarks for a lifting head."""

import torch
import torch.nn.functional as F
from mmpose.registry import MODELS
from torch import Tensor, nn

from feater_mm.geometry.skeleton import LANDMARKS, LANDMARKS_WITH_HEELS, MIRROR, POINT_NAMES
from feater_mm.models.heads.heatmap import bump, expected_cell
from feater_mm.models.records import Heatmaps, Landmarks, full_precision
from feater_mm.utils.constants import constant, take

_MIRROR = [LANDMARKS_WITH_HEELS.index(MIRROR[point]) for point in LANDMARKS_WITH_HEELS]
_WINDOW = 3  # cells
# COCO's, by the last word of a name. The points that COCO lacks take a middling value.
_OKS_SIGMAS = {
    **{"nose": 0.026, "eye": 0.025, "ear": 0.035, "shoulder": 0.079, "elbow": 0.072},
    **{"wrist": 0.062, "hip": 0.107, "knee": 0.087, "ankle": 0.089},
}
_PERSON_SCALE = 0.47  # the square root of a typical person's area, in crop widths
OKS_TOLERANCES = [
    2 * _PERSON_SCALE * _OKS_SIGMAS.get(POINT_NAMES[point].rpartition("_")[2], 0.07)
    for point in LANDMARKS_WITH_HEELS
]


def decode(heatmaps: Tensor) -> Landmarks:
    """Local soft-argmax: the mean around each peak, which a second person's joint cannot shift."""
    height, width = heatmaps.shape[2:]
    peak = F.avg_pool2d(heatmaps.detach(), 3, 1, 1).flatten(2).argmax(2)
    peak_cell = torch.stack([peak % width, peak // width], -1)
    near = heatmaps * bump(peak_cell, heatmaps, _WINDOW, 4)
    scores = near.sum((2, 3))
    focus = near / scores[..., None, None].clamp(min=1e-20)
    x, y = (expected_cell(focus) + 0.5).unbind(-1)
    return Landmarks(torch.stack([x / width, y / height], -1) - 0.5, scores, focus)


def expected_oks(heatmaps: Tensor, uv: Tensor, sigma: float) -> Tensor:
    """The keypoint similarity (B, L) that ``uv`` has on average to places drawn from the heatmaps.

    It is 1 for a heatmap as sharp as the training target, whose spread is ``sigma`` cells.
    """
    height, width = heatmaps.shape[2:]
    tolerances = constant(OKS_TOLERANCES, uv) * width
    cells = (uv + 0.5) * constant((width, height), uv) - 0.5
    similarity = (heatmaps * bump(cells, heatmaps, 2**0.5 * tolerances[:, None], 2)).sum((2, 3))
    return torch.minimum(similarity * (1 + (sigma / tolerances) ** 2), heatmaps.sum((2, 3)))


def mirror(values: Tensor) -> Tensor:
    """The heatmaps (B, L, H, W), or the scores (B, L), of the mirrored crop."""
    swapped = take(values, _MIRROR[: values.shape[1]])
    return swapped.flip(-1) if values.ndim == 4 else swapped


def find_landmarks(views: list[Heatmaps]) -> list[Landmarks]:
    """The landmarks of a crop, or of a crop and its mirror image, whose heatmaps are averaged.

    Averaging before decoding lets two unsure views agree on a peak, not on a place between two.
    """

    def averaged(parts: list[Tensor]) -> list[Tensor]:
        if len(parts) == 1:
            return parts
        mean = (parts[0] + mirror(parts[1])) / 2
        return [mean, mirror(mean)]

    with full_precision(views[0].log_cells):
        heatmaps = averaged([view.probabilities() for view in views])
        found = list(map(decode, heatmaps))
        if visible := [view.visibility.sigmoid() for view in views if view.visibility is not None]:
            reported = expected_oks(heatmaps[0], found[0].uv, views[0].sigma) * averaged(visible)[0]
            found[0] = found[0]._replace(reported_scores=reported)
    return found


def _logsumexp(logits: Tensor) -> Tensor:
    """Along the last axis. Some versions of OpenVINO read the operator itself wrongly."""
    return logits[..., 0] - logits.log_softmax(-1)[..., 0]


@MODELS.register_module()
class LandmarkHeatmaps(nn.Module):
    """For each of ``LANDMARKS``, one distribution over the map's cells and "out of view".

    Every cell also votes for "out of view", so that a torso which ends at the picture's edge can
    outweigh something that looks like a knee.

    Args:
        sigma: The spread of the training target, in cells.
    """

    def __init__(self, in_channels: int, hidden_channels: int = 128, sigma: float = 0.8) -> None:
        super().__init__()
        self.sigma = sigma
        self.layers = nn.Sequential(
            nn.Linear(in_channels, hidden_channels),
            nn.GELU(),
            nn.Linear(hidden_channels, len(LANDMARKS)),
        )
        self.out_of_view = nn.Linear(hidden_channels, len(LANDMARKS))
        nn.init.zeros_(self.out_of_view.weight)
        nn.init.constant_(self.out_of_view.bias, -2.5)

    def forward(self, maps: Tensor) -> Heatmaps:
        hidden = self.layers[:-1](maps.movedim(1, 3))
        logits = self.layers[-1](hidden).movedim(3, 1).float()
        votes = self.out_of_view(hidden).movedim(3, 1).float()
        presence = _logsumexp(logits.flatten(2)) - _logsumexp(votes.flatten(2))
        log_cells = logits.flatten(2).log_softmax(2).view(logits.shape)
        return Heatmaps(log_cells, presence, None, self.sigma)


@MODELS.register_module()
class VisibilityHeatmaps(nn.Module):
    """Heatmaps of ``LANDMARKS_WITH_HEELS``, and whether each is present, and visible.

    The two are classified from the features under the heatmap, from the whole crop's, and from the
    heatmap's entropy. A mesh head reports these landmarks as they are, as its keypoints.

    Args:
        sigma: The spread of the training target, in cells.
    """

    def __init__(self, in_channels: int, hidden_channels: int = 128, sigma: float = 0.7) -> None:
        super().__init__()
        self.sigma, count = sigma, len(LANDMARKS_WITH_HEELS)
        # Wider than one cell, to smooth the checkerboard artefacts that a pixel shuffle leaves.
        self.conv = nn.Conv2d(in_channels, hidden_channels, 3, padding=1)
        self.to_logits = nn.Linear(hidden_channels, count)
        self.states = nn.Parameter(torch.zeros(count, 2 * hidden_channels + 1, 2))
        self.state_bias = nn.Parameter(torch.ones(count, 2))

    def forward(self, maps: Tensor) -> Heatmaps:
        hidden = F.gelu(self.conv(maps).movedim(1, 3).flatten(1, 2))
        log_cells = self.to_logits(hidden).mT.float().log_softmax(2)
        # Detached, so that an absent landmark teaches its heatmap nothing.
        cells = log_cells.detach().exp()
        under = (cells @ hidden).float()
        entropy = -(cells * log_cells.detach()).sum(2, keepdim=True)
        overall = hidden.mean(1, keepdim=True).float().expand_as(under)
        evidence = torch.cat([under, overall, entropy - 3], 2)
        logits = (evidence[..., None] * self.states).sum(2) + self.state_bias
        presence, visibility = logits.unbind(2)
        log_cells = log_cells.reshape(-1, len(LANDMARKS_WITH_HEELS), *maps.shape[2:])
        return Heatmaps(log_cells, presence, visibility, self.sigma)
