import numpy as np
import pytest
import torch
import torch.nn.functional as F
from mmengine import Config, MessageHub, init_default_scope
from mmengine.dataset import pseudo_collate
from mmengine.runner import checkpoint
from mmpose.models.backbones import HRNet
from mmpose.registry import DATASETS, MODELS
from torch.testing import assert_close

from feater_mm import zoo
from feater_mm.benchmark.complexity import build_without_smpl, count_macs, measure
from feater_mm.errors import InputError
from feater_mm.models import (
    FeatER,
    HRNetStage3,
    MapReconstruction,
    MeshLoss,
    VanillaTransformer,
    VolumeLifting,
)
from feater_mm.models.losses import FROM_SCRATCH
from feater_mm.models.necks.feater import LineAttention
from feater_mm.models.pointwise import quicken_linear_layers
from feater_mm.utils.devices import fast_bfloat16
from feater_mm.weights.files import write_weights
from tests.workspace import config_of, offline


@pytest.fixture(autouse=True)
def scope():
    init_default_scope("mmpose")


def configured(name, **options):
    config = Config.fromfile(config_of(name))
    config.merge_from_dict(offline(name) | options)
    return config


@pytest.mark.parametrize(("scale_by", "scale"), [("line", 12**-0.5), ("head", 4**-0.5)])
def test_line_attention_is_torchs_attention_among_the_maps(scale_by, scale):
    attention, maps = LineAttention(12, 3, scale_by), torch.randn(2, 7, 12, 5)
    query, key, value = attention.qkv(maps.mT).unflatten(-1, (3, 3, 4)).permute(3, 0, 1, 4, 2, 5)
    expected = F.scaled_dot_product_attention(query, key, value, scale=scale)
    assert_close(attention(maps), expected.mT.flatten(2, 3))


@pytest.mark.parametrize(("width", "height"), [(64, 64), (48, 64)])
def test_a_block_costs_what_equation_13_says(width, height):
    n, block = 32, FeatER(32, (width, height), num_blocks=1).blocks[0]
    expected = 3 * n * height * width * (width + height) + 9 * n**2 * height * width
    assert count_macs(block.formula, torch.randn(1, height, width, n), torch.ones(1, 2)) == expected


def test_the_neck_takes_any_map_size_and_names_a_wrong_one():
    neck = FeatER(5, (7, 3), num_blocks=1, num_heads=1)
    assert neck((torch.randn(2, 5, 3, 7),))[0].shape == (2, 5, 3, 7)
    with pytest.raises(InputError, match="5 x 3 x 7, not 5 x 7 x 3"):
        neck((torch.randn(2, 5, 7, 3),))
    with pytest.raises(InputError, match=r"in_channels=9 model\.neck\.upscale=4"):
        FeatER(5, (8, 12), num_blocks=0)((torch.randn(2, 9, 3, 2),))


@pytest.mark.parametrize("model", zoo.list_models(), ids=lambda model: model.name)
def test_the_model_index_states_measured_sizes(model):
    assert measure(Config.fromfile(model.config)) == (model.params, model.macs)


def test_the_2d_model_has_the_papers_size():
    model = zoo.find_model("feater-coco")
    assert (model.params, model.macs) == pytest.approx((8.1e6, 5.4e9), rel=0.05)


def test_the_cut_hrnet_takes_a_whole_ones_weights_and_equals_its_third_stage():
    extra = configured("feater-coco").model.backbone.extra
    stage4 = dict(
        num_modules=1,
        num_branches=4,
        block="BASIC",
        num_blocks=(1,) * 4,
        num_channels=(32, 64, 128, 256),
    )
    whole, cut, seen = HRNet({**extra, "stage4": stage4}), HRNetStage3(extra), []
    checkpoint.load_state_dict(cut, whole.state_dict())
    assert sum(parameter.numel() for parameter in cut.parameters()) == 7_685_632
    whole.stage3.register_forward_hook(lambda _, __, branches: seen.append(branches[0].clone()))
    whole.eval(), cut.eval(), whole(crops := torch.randn(1, 3, 64, 32))
    assert_close(cut(crops)[0], seen[0], atol=1e-4, rtol=1e-4)


def test_masking_hides_exactly_the_share_and_only_in_training():
    module = MapReconstruction(dict(type=lambda: torch.nn.Identity()), mask_ratio=0.3)
    hidden = module(torch.ones(6, 32, 2, 2))[:, :, 0, 0] == 0
    assert hidden.sum(1).tolist() == [10] * 6 and len(hidden.unique(dim=0)) == 6
    assert module.eval()(torch.ones(6, 32, 2, 2)).all()


def test_the_soft_argmax_and_its_gradient_match_the_whole_volume_without_keeping_it():
    lifting, maps = VolumeLifting(4, (12, 16), hidden_channels=8), 5 * torch.randn(2, 4, 16, 12)
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t):
        uvd = lifting(maps.requires_grad_()).uvd
    assert not [t for t in saved if t.shape[0] == 2 and t.numel() >= 2 * 64 * 16 * 12]

    logits = lifting.to_volumes(F.gelu(lifting.widen(maps.permute(0, 2, 3, 1)))).permute(0, 3, 1, 2)
    grid = torch.stack(
        torch.meshgrid(*(torch.arange(n) / n for n in (64, 16, 12)), indexing="ij")[::-1], -1
    )
    expected = logits.reshape(2, 29, -1).softmax(-1) @ grid.view(-1, 3) - 0.5
    assert_close(uvd, expected, atol=1e-5, rtol=0)
    inputs = maps, lifting.to_volumes.weight
    assert_close(
        *(torch.autograd.grad(x.sin().sum(), inputs) for x in (uvd, expected)), atol=1e-5, rtol=1e-3
    )


def losses_of(name, source, workspace, monkeypatch, **options):
    monkeypatch.chdir(workspace)
    config = configured(name, **options)
    model, dataset = MODELS.build(config.model), DATASETS.build(config.train_dataloader.dataset)
    batch = model.data_preprocessor(
        pseudo_collate([getattr(dataset, "datasets", [dataset])[source][0]]), True
    )
    return model, lambda: model(**batch, mode="loss")


@pytest.mark.parametrize(
    ("name", "photos"),
    [("feater-coco", 0), ("feater-mesh", 1), ("feater-released", 1), ("feater-open", 0)],
)
def test_a_batch_with_2d_labels_only_reaches_every_parameter(name, photos, workspace, monkeypatch):
    model, losses = losses_of(name, photos, workspace, monkeypatch)
    with fast_bfloat16():
        terms = losses()
    assert not any(
        terms.get(f"loss_{term}", 0)
        for term in ("betas", "rotations", "twists", "camera", "joints")
    )
    model.parse_losses(terms)[0].backward()
    for key, parameter in model.named_parameters():
        assert not parameter.requires_grad or parameter.grad.isfinite().all(), key


def test_a_weight_of_0_switches_a_term_off_and_its_layers_are_still_reached(workspace, monkeypatch):
    weights = configured("feater-open").model.head.loss.weights
    off = {f"model.head.loss.weights.{term}": 0 for term in weights if term != "heatmaps"}
    model, losses = losses_of("feater-open", 0, workspace, monkeypatch, **off)
    ((name, loss),) = losses().items()
    loss.backward()
    assert name == "loss_heatmaps"
    assert all(p.grad is not None for p in model.parameters() if p.requires_grad)
    assert not any(p.grad.any() for p in model.head.lifting.parameters())


def test_a_term_that_is_off_stays_off_late_and_from_scratch():
    MessageHub.get_instance("from scratch").update_info(FROM_SCRATCH, True)
    loss = MeshLoss(dict(uvd=1, camera=0, volumes=0), dict(camera=2, joints=3), 0, dict(volumes=4))
    assert loss.active_weights(late=True) == dict(uvd=1, joints=3)


def test_the_dcgnet_loss_of_a_stored_config_is_still_built():
    loss = MODELS.build(dict(type="DCGNetLoss", joints=2, projected=0))
    assert loss.active_weights(late=False) == dict(vertices=1, mesh_joints=2)


def test_mixed_precision_keeps_coordinates_and_kinematics_in_float32(smpl):
    head = MODELS.build(
        configured(
            "feater-mesh", **{"model.head.reconstruction": None, "model.head.mesh.body": str(smpl)}
        ).model.head
    ).eval()
    with torch.autocast("cpu", torch.bfloat16):
        output = head((torch.randn(1, 32, 64, 64).bfloat16(),))
    assert {part.dtype for part in output} == {torch.float32}
    assert_close(
        output.rotations @ output.rotations.mT, torch.eye(3).expand(1, 24, 3, 3), atol=1e-4, rtol=0
    )
    assert_close(output.vertices, head.mesh.body(output.rotations, output.betas).vertices)
    assert not torch.equal(output.points_uv[:, :29], output.points_uv[:, :29].bfloat16().float())


def test_the_released_loss_changes_after_epoch_40(workspace, monkeypatch):
    _, losses = losses_of("feater-released", 0, workspace, monkeypatch)
    terms = []
    for epoch in (40, 41):
        MessageHub.get_instance(f"epoch {epoch}").update_info("epoch", epoch)
        torch.manual_seed(0)
        with torch.no_grad():
            terms.append(losses())
    assert "loss_joints" not in terms[0] and terms[1]["loss_joints"] > 0
    assert terms[0]["loss_camera"] == pytest.approx(10 * terms[1]["loss_camera"])


@pytest.mark.parametrize("variant", ["", "-rec2d", "-vanilla-s", "-no-transformer"])
def test_stage_two_starts_from_stage_one_at_another_size(variant, tmp_path):
    first = MODELS.build(configured(f"feater-coco{variant}").model)
    write_weights(tmp_path / "first.pth", first.state_dict())
    config = Config.fromfile(config_of(f"feater-mesh{variant}"))
    config.merge_from_dict(
        {"model.init_cfg.checkpoint": str(tmp_path / "first.pth"), "model.head.mesh.body": "open"}
    )
    second = MODELS.build(config.model)
    second.init_weights()
    kept = [
        k
        for k, v in first.state_dict().items()
        if not k.startswith("head") and v.shape == second.state_dict()[k].shape
    ]
    assert len(kept) > 900
    assert all(torch.equal(first.state_dict()[key], second.state_dict()[key]) for key in kept[::7])


@pytest.mark.parametrize("mimetic", [False, True])
def test_only_mimetic_attention_starts_by_keeping_each_maps_own_line(mimetic):
    attention = (
        FeatER(64, (28, 28), 1, 2, scale_by="head", mimetic=mimetic).blocks[0].width_attention
    )
    maps = torch.randn(2, 28, 28, 64)
    values = attention.qkv(maps.mT)[..., -28:].mT
    likeness = F.cosine_similarity(attention(maps).flatten(), values.flatten(), 0)
    assert likeness > 0.8 if mimetic else likeness < 0.2  # The mean of 64 gives an eighth.


@pytest.mark.parametrize("neck", [FeatER, VanillaTransformer])
def test_a_resized_neck_does_to_stretched_maps_what_the_old_one_did(neck):
    old, new = (neck(4, (width, 64), num_blocks=1).eval() for width in (48, 64))
    with torch.no_grad():
        for parameter in old.parameters():  # Trained weights are smooth; fresh ones are noise.
            axes = [
                axis for axis, size in enumerate(parameter.shape) if size % 48 == 0 and size != 384
            ]
            for axis in axes if neck is FeatER or 3072 in parameter.shape else ():
                parameter.copy_(parameter.cumsum(axis) / parameter.shape[axis] ** 0.5)
    wanted = new.state_dict()
    new.load_state_dict(
        {
            k: v if v.shape == wanted[k].shape else new.resized(k, v, (48, 64))
            for k, v in old.state_dict().items()
        }
    )
    coarse = torch.randn(1, 4, 5, 5)
    outputs = [
        module((F.interpolate(coarse, (64, width), mode="bicubic"),))[0]
        for module, width in ((old, 48), (new, 64))
    ]
    stretched = F.interpolate(outputs[0], (64, 64), mode="bilinear")
    assert np.corrcoef(stretched.detach().flatten(), outputs[1].detach().flatten())[0, 1] > 0.95


@pytest.mark.parametrize("mixed", [False, True])
def test_quickened_linear_layers_give_the_same_answer(mixed):
    layer, rows = torch.nn.Linear(24, 40), torch.randn(70, 3, 24).transpose(0, 1)
    expected = layer(rows)
    quicken_linear_layers(layer)
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, mixed):
        assert (layer(rows) - expected).abs().max() < (0.05 if mixed else 1e-5)


@pytest.mark.parametrize("name", ["feater-open", "feater-released"])
def test_float32_gradients_of_the_neck_equal_float64_ones(name):
    model = build_without_smpl(Config.fromfile(config_of(name))).eval()
    maps = torch.randn(1, 384, 14, 14) if name == "feater-open" else torch.randn(1, 32, 64, 64)
    gradients = []
    for dtype in (torch.float32, torch.float64):
        neck, given = model.neck.to(dtype), maps.to(dtype).requires_grad_()
        direction = torch.linspace(-9, 9, neck.map_size[0], dtype=dtype).sin()
        gradients += torch.autograd.grad(
            neck((given,))[0],
            given,
            direction.expand(1, neck.num_maps, *neck.map_size).contiguous(),
        )
    assert (gradients[0] - gradients[1]).norm() < 1e-3 * gradients[1].norm()
