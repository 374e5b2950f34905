"""The int8 training layer against float64."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from feater_mm import kernels
from feater_mm.kernels.int8 import linear, simulated_linear
from feater_mm.models import DINOv2

needs_vnni = pytest.mark.skipif(not kernels.fast_int8(torch.ones(32)), reason="needs VNNI")


def error(found, exact):
    return float((found.detach() - exact.detach()).norm() / exact.detach().norm())


@pytest.mark.parametrize("linear", [pytest.param(linear, marks=needs_vnni), simulated_linear])
@given(st.integers(1, 90), st.booleans(), st.booleans(), st.integers(0, 99))
def test_the_output_and_gradients_are_within_rounding(linear, count, after_gelu, mixed, seed):
    torch.manual_seed(seed)
    layer, sizes = torch.nn.Linear(96, 64), torch.ones(96)
    # One loud channel, as transformers have, must not drown the others.
    sizes[5], layer.weight.data[:, 5] = 30, layer.weight.data[:, 5] / 30
    rows = (torch.randn(count, 1, 96) * sizes).to(torch.bfloat16 if mixed else torch.float32)
    given_gradient = torch.randn(count, 1, 64)
    inputs = rows.requires_grad_(), layer.weight, layer.bias
    with torch.autocast("cpu", torch.bfloat16, mixed):
        out = linear(layer, rows, after_gelu)
    x, weight, bias = (part.double() for part in inputs)
    exact = F.linear(F.gelu(x) if after_gelu else x, weight, bias)
    assert out.dtype == rows.dtype and 1e-3 < error(out, exact) < 0.03
    gradients = (torch.autograd.grad(y, inputs, given_gradient.to(y)) for y in (out, exact))
    assert all(error(*pair) < 0.03 for pair in zip(*gradients, strict=True))


@needs_vnni
def test_zeros_stay_zeros():
    layer, rows = torch.nn.Linear(32, 32), torch.zeros(4, 32, requires_grad=True)
    out = linear(layer, rows)
    out.backward(torch.zeros_like(out))
    assert out.equal(layer.bias.expand(4, -1)) and not rows.grad.any()
    assert not layer.weight.grad.any()


@needs_vnni
def test_the_backbone_rounds_in_training_only():
    backbone, crops = (
        DINOv2((28, 28), pretrained=None, int8_training=True),
        torch.randn(2, 3, 28, 28),
    )
    (rounded,), (exact,) = backbone(crops), backbone.eval()(crops)
    assert 1e-4 < error(rounded, exact) < 0.05
