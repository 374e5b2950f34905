"""The converted network against what the authors' code returns on the same seeded weights."""

import numpy as np
import pytest
import torch
from mmengine import Config
from mmpose.structures import PoseDataSample
from numpy.testing import assert_allclose
from torch.testing import assert_close

from feater_mm import Inferencer
from feater_mm.benchmark.complexity import build_without_smpl
from feater_mm.body import Body
from feater_mm.cli import main
from feater_mm.errors import InputError
from feater_mm.geometry.kinematics import inverse_kinematics
from feater_mm.weights.files import read_checkpoint
from tests.paths import FIXTURES, PHOTOS, ROOT

EXPECTED = dict(np.load(FIXTURES / "released" / "expected.npz"))


@pytest.fixture(scope="module")
def inferencer(released_weights, smpl):
    return Inferencer(
        "feater-released", released_weights, smpl, "torch", device="cpu", precision="full"
    )


@pytest.fixture(scope="module")
def crops(stand_ins):
    return torch.from_numpy(stand_ins["images"](0))


def assert_same_mesh(vertices, name, smpl):
    joints = np.load(smpl / "J_regressor_h36m.npy") @ np.asarray(vertices)
    assert (
        np.linalg.norm(np.asarray(vertices) - joints[:, :1] - EXPECTED[name], axis=-1).max() < 1e-4
    )
    return joints - joints[:, :1]


def test_every_stage_matches(inferencer, crops, smpl):
    model = inferencer.model
    (coarse,) = model.backbone(crops)
    (refined,) = model.neck((coarse,))
    maps = {
        "backbone": coarse,
        "neck": refined,
        "reconstruction": model.head.reconstruction(refined),
    }
    for name, value in maps.items():
        assert_allclose(value[..., ::8, ::8], EXPECTED[name], atol=2e-4, err_msg=name)

    lifted = model.head.lift(refined)
    for name in ("uvd", "betas", "twists", "camera"):
        assert_allclose(getattr(lifted, name), EXPECTED[name], atol=2e-5, err_msg=name)
    assert_allclose(lifted.points_cam - lifted.points_cam[:, :1], EXPECTED["joints"], atol=2e-5)

    output = model(crops, None, mode="tensor")
    assert_allclose(output.rotations, EXPECTED["rotations"], atol=5e-4)
    assert_allclose(
        assert_same_mesh(output.vertices, "vertices", smpl), EXPECTED["joints_h36m"], atol=1e-4
    )


def test_flip_test_matches(inferencer, crops, smpl):
    crop = dict(input_size=(256, 256), input_scale=np.ones(2), input_center=np.zeros(2))
    feats = [inferencer.model.extract_feat(view) for view in (crops, crops.flip(-1))]
    found = inferencer.model.head.predict(
        feats, [PoseDataSample(metainfo=crop)] * 4, {"flip_test": True}
    )
    assert_same_mesh(
        np.concatenate([person.vertices for person in found]), "flip_test_vertices", smpl
    )


@pytest.mark.parametrize(("solver", "max_drift"), [("naive", None), ("adaptive", 0.015)])
def test_inverse_kinematics_matches(smpl, solver, max_drift):
    joints, betas, twists = (
        torch.tensor(EXPECTED[f"ik_{key}"]).float() for key in ("joints", "betas", "twists")
    )
    rotations = inverse_kinematics(joints, Body(smpl).rest_points(betas)[:, :29], twists, max_drift)
    assert_allclose(rotations, EXPECTED[f"ik_rotations_{solver}"], atol=3e-4)


def test_the_network_sees_the_authors_crop(inferencer):
    seen = []
    hook = inferencer.model.backbone.register_forward_pre_hook(
        lambda _, inputs: seen.extend(inputs)
    )
    image = np.zeros((400, 400, 3), np.uint8)
    image[:200, :200] = (255, 102, 0)
    inferencer(image, boxes=[[120, 140, 280, 220]])  # a square of 200 pixels around (200, 180)
    hook.remove()
    colour = (np.array([1, 0.4, 0]) - (0.406, 0.457, 0.480)) / (0.225, 0.224, 0.229)
    filled = np.isclose(seen[0][0].permute(1, 2, 0), colour, atol=1e-4).all(-1)
    assert (filled[0].sum(), filled[:, 0].sum()) == (127, 153)


def test_conversion_keeps_the_network_and_leaves_the_body(released_weights):
    state = torch.load(released_weights, weights_only=True)["state_dict"]
    learned = [
        v.numel()
        for k, v in state.items()
        if not any(w in k for w in ("running_", "tracked", "mean_", "kind"))
    ]
    assert sum(learned) == 11_492_028
    assert not [key for key, value in state.items() if {6890, 6890 * 3, 13776} & set(value.shape)]


def test_conversion_ignores_a_spare_key_but_not_a_further_block(
    authors_checkpoint, released_weights, tmp_path, capsys
):
    state, spare, out = read_checkpoint(authors_checkpoint), tmp_path / "a.pth", tmp_path / "b.pth"
    torch.save({**state, "decsigma.weight": torch.ones(29, 1024)}, spare)
    main(["convert", str(spare), "--out", str(out)])
    assert "decsigma.weight" in capsys.readouterr().err
    assert_close(*(read_checkpoint(path)["state_dict"] for path in (out, released_weights)))
    torch.save({**state, "CONVIT_Block.blocks.8.attn.proj.bias": torch.ones(32)}, spare)
    with pytest.raises(SystemExit, match="more blocks"):
        main(["convert", str(spare), "--out", str(out)])


@pytest.mark.parametrize("prefix", ["", "module.", "hmvit_back."])
def test_training_starts_from_the_authors_2d_model(
    authors_checkpoint, released_weights, tmp_path, prefix
):
    theirs = {
        prefix + key.removeprefix("hmvit_back."): value
        for key, value in read_checkpoint(authors_checkpoint).items()
        if key.startswith("hmvit_back.")
    }
    torch.save({**theirs, f"{prefix}final_layer.bias": torch.ones(17)}, path := tmp_path / "2d.pth")
    config = Config.fromfile(next(ROOT.glob("configs/feater/feater-released-pretrained*.py")))
    config.model.init_cfg.checkpoint = str(path)
    model, expected = build_without_smpl(config), read_checkpoint(released_weights)["state_dict"]
    model.init_weights()
    for key, value in model.state_dict().items():
        assert key.startswith("head") or torch.equal(value, expected[key]), key

    del theirs[f"{prefix}CONVIT_Block.norm.bias"]
    torch.save(theirs, path)
    with pytest.raises(InputError, match=r"1 missing \(first: norm.bias.*neck.*2d\.pth"):
        build_without_smpl(config).init_weights()


def test_conversion_refuses_other_files(authors_checkpoint, tmp_path):
    state = read_checkpoint(authors_checkpoint)
    del state["fc2.bias"]
    torch.save(state, tmp_path / "other.pth")
    with pytest.raises(SystemExit, match=r"1 missing.*other\.pth.*POTTER"):
        main(["convert", str(tmp_path / "other.pth"), "--out", str(tmp_path / "out.pth")])
    assert not (tmp_path / "out.pth").exists()
    with pytest.raises(SystemExit, match="is the file to convert"):
        main(["convert", str(authors_checkpoint), "--out", str(authors_checkpoint)])


def test_the_command_line_runs_it_without_the_auxiliary_files(released_weights, smpl, tmp_path):
    (tmp_path / "model.npz").write_bytes((smpl / "SMPL_NEUTRAL.npz").read_bytes())
    model = [
        "--model",
        "feater-released",
        "--weights",
        str(released_weights),
        "--body",
        str(tmp_path / "model.npz"),
    ]
    main(
        [
            "infer",
            str(PHOTOS / "astronaut.png"),
            "--out",
            str(tmp_path),
            "--detector",
            "none",
            *model,
        ]
    )
    assert (tmp_path / "astronaut.jpg").exists()
