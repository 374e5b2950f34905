from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmengine import Config, init_default_scope
from mmpose.datasets.transforms import GetBBoxCenterScale
from mmpose.registry import DATASETS
from torch.testing import assert_close

from feater_mm.body import Body
from feater_mm.datasets import (
    MixedDataset,
    RandomCutOff,
    RandomNoisePatch,
    RandomUpright,
    ShadeOutsideBox,
    SmoothAffine,
)
from feater_mm.engine.sampler import Draw, MixtureSampler, load_draws
from feater_mm.errors import InputError
from feater_mm.geometry.camera import RELEASED_FOCAL, cam_to_uv, project
from feater_mm.geometry.kinematics import inverse_kinematics
from feater_mm.geometry.skeleton import NUM_POINTS, POINT
from tests.workspace import config_of, offline

seeds = st.integers(0, 2**31)


@pytest.fixture(scope="module")
def training_sets(workspace):
    init_default_scope("mmpose")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(workspace)
        configs = {
            name: Config.fromfile(config_of(name)) for name in ("feater-open", "feater-mesh")
        }
        for name, config in configs.items():
            config.merge_from_dict(offline(name))
            config.train_dataloader.dataset.pipeline[-1].type = "PackPoseInputs"
        yield {
            name: DATASETS.build(config.train_dataloader.dataset)
            for name, config in configs.items()
        }


@pytest.mark.parametrize(
    ("name", "source", "size"), [("feater-open", 3, 196), ("feater-mesh", 0, 256)]
)
def test_augmented_3d_labels_project_onto_the_augmented_2d_points(
    training_sets, smpl, name, source, size
):
    body, flips = Body("open" if name == "feater-open" else smpl), 0
    for seed in range(24):
        sample = load_draws(training_sets[name], [Draw(source, seed % 8, seed)])[0]["data_samples"]
        labels = sample.gt_instance_labels
        flips += sample.flip
        pixels, posed = (
            (labels.uvd[:, :29, :2] + 0.5) * size,
            body(labels.rotations, labels.betas).points,
        )
        # The stand-in for SMPL is lopsided, so mirrored parameters do not mirror it.
        for points in (labels.points_cam, posed)[: 1 if sample.flip and body.kind else 2]:
            projected = project(points[:, :29] + labels.pelvis_cam, labels.intrinsics_crop)
            assert_close(projected, pixels, atol=0.05, rtol=0)
        assert_close(labels.intrinsics_crop[0, 0, 1], torch.tensor(0.0), atol=1e-2, rtol=0)
        assert labels.intrinsics_crop[0, 0, 0] > 0
        if name == "feater-open":
            solved = inverse_kinematics(
                labels.points_cam[:, :29], body.rest_points(labels.betas)[:, :29], labels.twists
            )
            assert_close(solved[:, 16:22], labels.rotations[:, 16:22], atol=5e-3, rtol=0)
        else:
            assert (
                cam_to_uv(labels.points_cam, labels.camera, RELEASED_FOCAL) - labels.uvd[..., :2]
            )[:, :24].abs().mean() < 0.01
    assert 0 < flips < 24


def test_the_picture_moves_with_its_labels(training_sets):
    dataset, hits = training_sets["feater-mesh"], 0
    shin = np.random.default_rng(7).integers(256, size=3)  # the colour of the left one
    for seed in range(20):
        sample = load_draws(dataset, [Draw(2, seed % 8, seed)])[0]
        side = "right" if sample["data_samples"].flip else "left"
        uv = sample["data_samples"].gt_instance_labels.uvd[
            0, [POINT[f"{side}_knee"], POINT[f"{side}_ankle"]], :2
        ]
        x, y = ((uv.mean(0) + 0.5) * 256).round().int().clip(8, 247)
        around = sample["inputs"][:, y - 8 : y + 8, x - 8 : x + 8].flatten(1).T.numpy()[:, ::-1]
        hits += (np.abs(around / shin - 1) < 0.21).all(1).any()
    assert hits >= 18


def test_photos_teach_u_and_v_of_the_ten_limb_joints_only(training_sets):
    labels = load_draws(training_sets["feater-mesh"], [Draw(1, 0, 0)])[0][
        "data_samples"
    ].gt_instance_labels
    assert labels.uvd_weights[0, :29, 0].nonzero().flatten().tolist() == [
        4,
        5,
        7,
        8,
        *range(16, 22),
    ]
    assert not (labels.uvd_weights[..., 2].any() or labels.body_weights or labels.camera_weights)


@given(seeds)
def test_a_noise_patch_stays_in_the_box_and_under_its_area(seed):
    np.random.seed(seed)
    sample = {"img": np.zeros((90, 120, 3), np.uint8), "bbox": np.array([[20.0, 10, 80, 70]])}
    noisy = RandomNoisePatch(0.3, 2)(dict(sample))["img"].any(-1)
    assert noisy.sum() == noisy[10:70, 20:80].sum() <= 0.3 * 60 * 60
    assert not sample["img"].any()


@given(seeds)
def test_a_cut_hides_all_that_the_new_box_leaves_beyond_it(workspace, seed):
    np.random.seed(seed)
    image = np.full((200, 200, 3), (0, 255, 0), np.uint8)
    keypoints = np.linspace(50, 190, 30)[None, :, None].repeat(2, 2)
    sample = dict(
        img=image,
        bbox=np.array([[50.0, 50, 190, 190]]),
        keypoints=keypoints,
        keypoints_visible=np.ones((1, 30)),
    )
    cut = RandomCutOff(workspace / "data/backgrounds", prob=1)(sample)
    (low, high), points = cut["bbox"].reshape(2, 2), keypoints[0].astype(int)
    shown = (cut["img"][points[:, 1], points[:, 0]] == (0, 255, 0)).all(1)
    assert not ((points >= low) & (points <= high)).all()
    assert shown[((points > low + 25) & (points < high - 25)).all(1)].all()
    assert not shown[((points < low - 25) | (points > high + 25)).any(1)].any()


@given(seeds)
def test_a_photo_is_turned_upright_with_its_labels(seed):
    rng = np.random.default_rng(seed)
    image, points = (
        rng.integers(256, size=(40, 60, 3), dtype=np.uint8),
        rng.integers(40, size=(1, NUM_POINTS, 2)),
    )
    box = np.array([[*points[0].min(0), *points[0].max(0)]])
    sample = dict(img=image, bbox=box, keypoints=points, keypoints_visible=np.ones((1, NUM_POINTS)))
    points_cam = np.dstack([points - points[:, :1], rng.normal(size=(1, NUM_POINTS))])
    rotations = np.tile(np.eye(3), (1, 24, 1, 1))
    turned = RandomUpright(1)(dict(sample, points_cam=points_cam, rotations=rotations))
    assert np.allclose(
        turned["points_cam"][..., :2], turned["keypoints"] - turned["keypoints"][:, :1]
    )
    assert np.allclose(turned["points_cam"], points_cam @ turned["rotations"][0, 0].T)
    x, y = turned["keypoints"][0].astype(int).T
    assert np.array_equal(turned["img"][y, x], image[points[0, :, 1], points[0, :, 0]])
    assert turned["bbox"].tolist() == [[x.min(), y.min(), x.max(), y.max()]]
    assert y[34:36].mean() - y[16:18].mean() >= abs(x[34:36].mean() - x[16:18].mean())


def test_the_crop_is_shaded_outside_the_box_only():
    sample = dict(img=np.full((300, 300, 3), 250, np.uint8), bbox=np.array([[120.0, 50, 180, 250]]))
    for step in (GetBBoxCenterScale(), SmoothAffine((100, 100)), ShadeOutsideBox()):
        sample = step(sample)
    rows, columns = np.nonzero(sample["img"][..., 0] == 250)
    assert (columns.min(), columns.max(), rows.min(), rows.max()) == (34, 65, 6, 93)


def test_shrinking_averages_and_keeps_positions():
    image = np.zeros((800, 800, 3), np.uint8)
    image[:, ::2] = 100  # finer than the crop can show
    image[380:421, 380:421] = 255
    sample = dict(
        img=image, bbox_center=np.array([[400.0, 400]]), bbox_scale=np.array([[400.0, 400]])
    )
    crop = SmoothAffine((100, 100))(sample)["img"][..., 0].astype(float)
    assert np.abs(crop[:40] - 50).max() <= 1
    assert np.average(np.arange(100), weights=crop[:, 50] - 50) == pytest.approx(50, abs=0.05)


def mixture(sizes, ratios):
    return MixedDataset([dict(type=lambda n, pipeline: range(n), n=n) for n in sizes], ratios)


@given(seeds)
def test_the_mixture_has_its_ratios_and_repeats_nothing_early(seed):
    sampler = MixtureSampler(mixture([3000, 7, 50, 900], [0.3, 0.4, 0, 0.3]), seed=seed)
    draws = list(sampler)
    assert Counter(draw.source for draw in draws) == {0: 900, 1: 1200, 2: 900}
    assert sorted(draw.item for draw in draws if draw.source == 2) == list(range(900))
    assert len({draw.seed for draw in draws}) > 2990


def test_ranks_share_one_stream_that_can_start_anywhere():
    alone, second = (MixtureSampler(mixture([10, 20], [1, 1]), seed=3) for _ in range(2))
    second.rank, second.world_size = 1, 2
    alone.seek(2 * 10**12, 2 * 10**12 + 20), second.seek(10**12, 10**12 + 10)
    assert list(second) == list(alone)[1::2]


@pytest.mark.parametrize("ratios", [[1], [0, 0], [1, -1], [1, 1e-6]])
def test_bad_ratios_are_refused(ratios):
    with pytest.raises(InputError, match="ratio"):
        mixture([5, 5], ratios)
