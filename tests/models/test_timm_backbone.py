import pytest
import safetensors.torch
import timm
import torch
from torch.testing import assert_close

from feater_mm.errors import InputError
from feater_mm.models import TimmBackbone, TimmPyramid


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("mobilenetv3_small_050", (288, 4, 3)),
        ("convnext_atto", (320, 4, 3)),
        ("vit_tiny_patch16_224", (192, 8, 6)),
        ("swin_tiny_patch4_window7_224", (768, 4, 3)),  # timm gives its channels last.
    ],
)
def test_each_family_gives_maps_that_reach_every_parameter(name, shape):
    backbone = TimmBackbone(name, pretrained=False, input_size=(96, 128))
    (maps,) = backbone(torch.randn(2, 3, 128, 96))
    assert maps.shape[1:] == shape
    maps.sum().backward()  # Distributed training stops at a parameter without a gradient.
    assert not [key for key, weights in backbone.named_parameters() if weights.grad is None]


def test_a_pyramid_trains_alike_with_and_without_the_kernel_but_not_its_frozen_parts():
    torch.manual_seed(0)
    options = dict(widths=(64, 32), depths=(1, 1), frozen=["conv_stem"], pretrained=False)
    pyramid, crops = TimmPyramid("mobilenetv4_conv_small", **options), torch.randn(4, 3, 96, 96)

    def gradients(dtype):  # The kernels leave float64 to PyTorch.
        pyramid.to(dtype).zero_grad()
        pyramid(crops.to(dtype))[0].sin().sum().backward()
        assert pyramid.model.conv_stem.weight.grad is None
        return torch.cat([p.grad.flatten() for p in pyramid.parameters() if p.requires_grad])

    found, exact = gradients(torch.float32), gradients(torch.float64)
    assert (found - exact).norm() < 0.02 * exact.norm()


def test_weights_are_read_when_training_starts(tmp_path):
    whole, path = timm.create_model("resnet10t").eval(), tmp_path / "model.safetensors"
    backbone = TimmBackbone("resnet10t", str(path)).eval()
    with pytest.raises(InputError, match="no such checkpoint"):
        TimmBackbone("resnet10t", str(path)).init_weights()
    safetensors.torch.save_file(whole.state_dict(), path)
    backbone.init_weights()
    crops = torch.randn(1, 3, 64, 64)
    assert_close(backbone(crops)[0], whole.forward_features(crops))


@pytest.mark.parametrize(
    ("name", "message"), [("resnet19", "no model"), ("vit_tiny_patch16_224", "input_size")]
)
def test_mistakes_are_named(name, message):
    with pytest.raises(InputError, match=message):
        TimmBackbone(name)
