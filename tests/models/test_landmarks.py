import pytest
import torch
from torch.testing import assert_close

from feater_mm.geometry.skeleton import LANDMARKS_WITH_HEELS, NUM_POINTS, POINT
from feater_mm.models import losses
from feater_mm.models.backbones.dinov2 import DINOv2
from feater_mm.models.heads.landmarks import (
    VisibilityHeatmaps,
    decode,
    expected_oks,
    find_landmarks,
    mirror,
)
from feater_mm.models.records import Heatmaps
from feater_mm.targets import MeshTargets, Visibility

COUNT = len(LANDMARKS_WITH_HEELS)


def targets_at(uv, visibility):
    uvd = torch.cat([uv, uv[..., :1]], 2)
    empty = MeshTargets(*[None] * len(MeshTargets._fields))
    return empty._replace(uvd=uvd, uvd_weights=torch.ones_like(uvd), visibility=visibility)


def loss(term, heatmaps, targets):
    return term(losses.Prediction(None, None, heatmaps=heatmaps), targets)


def test_a_heatmap_trained_on_a_point_decodes_to_it_and_mirrors():
    uv = 0.6 * torch.rand(1, NUM_POINTS, 2) - 0.3
    cells = torch.zeros(1, COUNT, 20, 28, requires_grad=True)
    targets = targets_at(uv, torch.full((1, NUM_POINTS), Visibility.VISIBLE))
    loss(losses.heatmaps, Heatmaps(cells, torch.zeros(1, COUNT), None, 0.8), targets).backward()
    target = -COUNT * cells.grad  # The gradient of a cross-entropy is minus its target.
    found = decode(target)
    assert_close(found.uv, uv[:, LANDMARKS_WITH_HEELS], atol=2e-3, rtol=0)
    assert found.scores.min() > 0.9
    mirrored_right_heel = uv[0, POINT["right_heel"]] * torch.tensor([-1, 1])
    assert_close(decode(mirror(target)).uv[0, -2], mirrored_right_heel, atol=2e-3, rtol=0)


def test_scores_learn_how_often_a_landmark_is_present_and_visible():
    """Of five equal crops, one lacks the landmark, one hides it, and one label does not say."""
    states = [Visibility.ABSENT, Visibility.HIDDEN, *[Visibility.VISIBLE] * 2, Visibility.UNKNOWN]
    targets = targets_at(
        torch.full((5, NUM_POINTS, 2), 0.1), torch.tensor(states)[:, None].expand(5, NUM_POINTS)
    )
    head, maps = VisibilityHeatmaps(8, 32), torch.randn(1, 8, 8, 8).expand(5, -1, -1, -1)
    optimizer = torch.optim.Adam(head.parameters(), 0.01)
    for _ in range(150):
        optimizer.zero_grad()
        found = head(maps)
        terms = (losses.heatmaps, losses.keypoints, losses.visibility)
        sum(loss(term, found, targets) for term in terms).backward()
        optimizer.step()
    (landmarks,) = find_landmarks([head(maps)])
    assert (landmarks.uv - 0.1).abs().max() < 0.02
    assert (landmarks.scores - 3 / 4).abs().max() < 0.08
    limbs = landmarks.reported_scores[:, 5:]  # The face asks for finer maps than these.
    assert (limbs - 3 / 4 * 2 / 3).abs().max() < 0.08


def test_a_score_is_the_oks_that_cocos_formula_expects():
    """A nose and a hip, each of which is equally likely to be here or three cells aside."""
    heatmaps = torch.zeros(1, COUNT, 28, 28)
    heatmaps[..., 14, [10, 13]] = 0.5
    here = (torch.tensor([10.5, 14.5]) / 28 - 0.5).expand(1, COUNT, 2)
    area = (0.47 * 28) ** 2
    aside = torch.exp(-(3**2) / (2 * area * (2 * torch.tensor([0.026, 0.107])) ** 2))
    assert_close(expected_oks(heatmaps, here, 0)[0, [0, 11]], (1 + aside) / 2)


@pytest.fixture(params=[384, 128])
def backbone(request):
    return DINOv2((56, 42), pretrained=None, skip_blank=True, width=request.param, depth=2)


def test_with_nothing_blank_the_backbone_is_timms(backbone):
    crops = torch.randn(2, 3, 42, 56)
    expected = backbone.vit.forward_features(crops)[:, 1:]
    assert_close(backbone(crops)[0].flatten(2).mT, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("traced", [False, True])
def test_blank_patches_are_left_out_as_if_they_were_not_there(backbone, traced, monkeypatch):
    crops, vit = torch.randn(3, 3, 42, 56), backbone.vit
    crops[0, :, :, 28:], crops[1] = 0.008, 0
    tokens = vit._pos_embed(vit.patch_embed(crops[:1]))[:, [0, 1, 2, 5, 6, 9, 10]]
    expected = vit.norm(vit.blocks(tokens))[0, 1:]
    monkeypatch.setattr(torch.jit, "is_tracing", lambda: traced)
    (maps,) = backbone(crops)
    assert_close(maps[0, :, :, :2].flatten(1).T, expected, atol=1e-4, rtol=0)
    assert not maps[0, :, :, 2:].any() and not maps[1].any() and maps[2].all()
