import json

import numpy as np
import pytest
import torch
from mmengine import Config
from torch.testing import assert_close

from feater_mm import Inferencer, load_clip
from feater_mm.benchmark.complexity import build_without_smpl
from feater_mm.body.hierarchy import LEVEL_SIZES
from feater_mm.cli import main
from feater_mm.geometry.skeleton import POINT
from feater_mm.inference.sample import SAMPLE_BOX, SAMPLE_PHOTO
from feater_mm.media.images import read_image
from feater_mm.models import DCGNet, MeshRegressor, losses
from feater_mm.models.dcgnet.layers import Adjacency
from feater_mm.targets import MeshTargets, Visibility
from feater_mm.weights.files import write_weights
from tests.clips import pose, write_video
from tests.graphs import run_onnx
from tests.workspace import config_of


@pytest.fixture(scope="module")
def network():
    return DCGNet("open", 4)


@pytest.mark.parametrize("tubes", [False, True])
def test_posed_bodies_survive_the_way_down_and_up(network, smpl, tubes):
    network = DCGNet(smpl, 4) if tubes else network
    assert [len(level.neighbours) for level in network.adjacency] == [1723, 430, 107, 26, 4, 1]
    poses = torch.tensor(np.array([pose(40, 1, 0), pose(-90, -2, 1)]))
    vertices, shift = network.body(poses, torch.randn(2, 10)).vertices, torch.tensor([3.0, -2, 5])
    again = network.up(network.down(vertices))
    assert (again - vertices).norm(dim=-1).mean() < 0.01
    assert_close(network.up(network.down(vertices + shift)), again + shift, atol=2e-5, rtol=0)


def test_the_hierarchy_is_the_same_each_time_and_follows_the_weights(network):
    other = DCGNet("open", 4)
    assert torch.equal(other.nodes, network.nodes) and len(network.nodes.unique()) == LEVEL_SIZES[0]
    other.load_state_dict({**network.state_dict(), "nodes": network.nodes.roll(1)})
    template = network.body.template[None]
    assert torch.equal(other.nodes, network.nodes.roll(1))
    assert (other.up(other.down(template)) - template).norm(dim=-1).mean() < 0.003


def test_adjacency_starts_as_the_meshs_and_learns_distant_negative_ties(network):
    layer, identity = Adjacency(107, adaptive=True), torch.eye(107)[None]
    layer.neighbours, layer.shares = network.adjacency[2].neighbours, network.adjacency[2].shares
    matrix, places = layer(identity)[0], network.body.template[network.nodes[:107]]
    assert_close(matrix.sum(1), torch.ones(107))
    assert torch.cdist(places, places)[matrix != 0].max() < 0.35
    a, b = places[:, 0].argmin(), places[:, 0].argmax()  # the two hands
    layer(identity)[0, a, b].backward()
    layer.spread.data -= layer.spread.grad
    assert matrix[a, b] == 0 > layer(identity)[0, a, b]


def test_a_score_is_taught_whether_its_point_shows_and_is_near():
    states = ["VISIBLE", "PRESENT", "VISIBLE", "HIDDEN", "ABSENT", "UNKNOWN"]
    uvd = torch.zeros(1, 6, 3)
    uvd[0, 2, 0] = 0.2
    targets = MeshTargets(*[None] * len(MeshTargets._fields))._replace(
        uvd=uvd,
        uvd_weights=torch.tensor([[1.0, 1, 1, 1, 0, 0]])[..., None],
        visibility=torch.tensor([[Visibility[state] for state in states]]),
    )
    scores = torch.full((1, 6), 0.5, requires_grad=True)
    prediction = losses.SurfacePrediction(None, None, torch.zeros(1, 6, 2), scores, None)
    losses.scores(prediction, targets).backward()
    assert scores.grad[0].sign().tolist() == [-1, -1, 1, 1, 1, 0]


def test_the_first_versions_regressor_loads_and_keeps_its_scores_of_1():
    old, new, maps = MeshRegressor(8), MeshRegressor(8, scores=True), torch.randn(2, 8, 3, 3)
    assert new(maps)[2].max() < 0.99
    new.load_state_dict(old.state_dict())
    assert_close(new(maps), old(maps), atol=0, rtol=0)


def untrained(name, folder):
    model = build_without_smpl(Config.fromfile(config_of(name)))
    if name == "dcgnet-open":
        model.init_weights()
    return model, folder / f"{name}.pth"


def test_the_refiner_starts_from_feater_open_and_completion_sees_no_hidden_limb(tmp_path):
    model, _ = untrained("dcgnet-open", tmp_path)
    plain = Inferencer(backend="torch", precision="full", device="cpu")
    crops = plain.estimator.sample_crops()[:1]
    with torch.no_grad():
        expected, found = plain.model(crops, None), model.eval()(crops, None)
        assert_close(tuple(found), tuple(expected), atol=1e-3, rtol=0)
        model.head.hidden_in_tests = 1  # the left arm
        points = model(crops, None).points_cam[0]
    assert (points[POINT["left_wrist"]] - points[POINT["left_shoulder"]]).norm() < 0.03
    assert_close(points[POINT["right_wrist"]], found.points_cam[0, POINT["right_wrist"]])


@pytest.mark.parametrize("name", ["dcgnet", "dcgnet-open"])
def test_it_shares_inference_video_and_export(name, tmp_path):
    model, weights = untrained(name, tmp_path)
    torch.nn.init.normal_(model.head.mesh.out[0].weight, std=0.1)
    write_weights(weights, model.state_dict())
    options = "--model", name, "--weights", str(weights), "--body", "open"
    clip = write_video(tmp_path / "clip.mp4", [read_image(SAMPLE_PHOTO)] * 2, [0, 0.1])
    how = (
        "--detector",
        "none",
        "--backend",
        "torch",
        "--precision",
        "full",
        "--save",
        "overlay,json,npz,glb,bvh",
    )
    main(["infer", str(SAMPLE_PHOTO), str(clip), "--out", str(tmp_path / "out"), *options, *how])
    still, moving = (
        load_clip(tmp_path / f"out/{stem}.npz").tracks[0].poses.vertex_offsets
        for stem in ("person", "clip")
    )
    # The fit of a clip moves the body, and keeps the refined surface on it.
    assert np.abs(moving - still).max() < 1e-3 < np.abs(still).mean()
    assert len(json.loads((tmp_path / "out/clip.json").read_text())["frames"]) == 2

    main(["export", "--out", str(tmp_path / "m.onnx"), *options])
    inferencer = Inferencer(name, weights, "open", "torch", precision="full", device="cpu")
    crops = inferencer.estimator.sample_crops()[:3]
    with torch.no_grad():
        mesh = inferencer.model(crops, None)
    assert (run_onnx(tmp_path / "m.onnx", crops) - mesh.vertices).norm(dim=-1).mean() < 1e-4
    assert (inferencer.body(mesh.rotations, mesh.betas).vertices - mesh.vertices).norm(
        dim=-1
    ).mean() < 0.03
    assert len(inferencer(SAMPLE_PHOTO, [SAMPLE_BOX])) == 1
