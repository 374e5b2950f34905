"""The fused kernels against their formulas, and recomputation against plain gradients."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from feater_mm.kernels.depthwise import depthwise
from feater_mm.kernels.marginals import marginals
from feater_mm.models import FeatER
from feater_mm.models.necks.feater import FeatERBlock


@given(
    st.sampled_from([32, 64]),
    st.integers(1, 7),
    st.integers(1, 7),
    st.integers(1, 3),
    st.integers(0, 99),
)
def test_the_fused_block_and_its_gradients_equal_its_formula(count, width, height, heads, seed):
    torch.manual_seed(seed)
    block = FeatERBlock(count, (2 * width * heads, 3 * height * heads), heads, 2, "line", 0, 1e-5)
    for parameter in block.parameters():
        parameter.data += 0.3 * torch.randn_like(parameter)
    maps, kept = (
        5 + 3 * torch.randn(2, 3 * height * heads, 2 * width * heads, count),
        torch.rand(2, 2),
    )
    maps.requires_grad_()
    direction = torch.randn_like(maps)

    def run(function):
        out = function(maps.to(block.proj.weight), kept)
        return out, *torch.autograd.grad(out, [maps, *block.parameters()], direction.to(out))

    fused = run(block.refine)
    assert not torch.equal(fused[0], block.formula(maps, kept))  # or the kernel did not run
    for found, exact in zip(fused, run(block.double().formula), strict=True):
        assert (found - exact).abs().max() < 2e-4 * exact.abs().max() + 1e-5


@given(
    st.integers(1, 200), st.sampled_from([32, 64]), st.sampled_from([0.1, 5, 300]), st.booleans()
)
def test_marginals_equal_a_softmax(cells, bins, spread, reduced):
    logits = (spread * torch.randn(2, cells, 3, bins)).to(
        torch.bfloat16 if reduced else torch.float32
    )
    volumes = logits.double().transpose(1, 2).flatten(2).softmax(2).view(2, 3, cells, bins).float()
    for found, axis in zip(marginals(logits.flatten(2), bins), (3, 2), strict=True):
        assert_close(found / found.sum(2, keepdim=True), volumes.sum(axis), atol=1e-6, rtol=1e-4)


@given(st.sampled_from([3, 5, 7]), st.integers(1, 9), st.integers(1, 9), st.booleans())
def test_a_depthwise_convolution_has_pytorchs_gradients(size, height, width, channels_last):
    maps, weight = torch.randn(3, 64, height, width), torch.randn(64, 1, size, size)
    if channels_last:
        maps = maps.contiguous(memory_format=torch.channels_last)
    inputs, direction = (maps.requires_grad_(), weight.requires_grad_()), torch.randn_like(maps)
    found, exact = (
        (out, *torch.autograd.grad(out, inputs, direction))
        for out in (depthwise(*inputs), torch.conv2d(*inputs, padding="same", groups=64))
    )
    assert_close(found, exact, atol=1e-4, rtol=1e-4)


def test_a_stack_in_inference_equals_its_blocks_formulas():
    neck, maps = FeatER(32, (8, 12), num_blocks=3, num_heads=2).eval(), torch.randn(2, 32, 12, 8)
    with torch.no_grad():
        for parameter in neck.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
        (found,), (exact,) = neck((maps,)), neck.double()((maps.double(),))
    assert_close(found, exact.float(), atol=1e-4, rtol=1e-4)


def test_a_nan_is_not_swallowed():
    maps = torch.randn(1, 8, 8, 32)
    maps[0, 3, 3, 3] = torch.nan
    with torch.no_grad():
        assert FeatERBlock(32, (8, 8), 2, 2, "line", 0, 1e-5)(maps).isnan().any()
    assert marginals(maps.flatten(1, 2), 32)[0].isnan().any()


@pytest.mark.parametrize("mixed", [False, True])
def test_recomputing_gives_the_same_gradients_and_keeps_less(mixed):
    results = []  # 24 maps are too few for the kernels.
    for recompute in (False, True):
        torch.manual_seed(0)
        neck, saved = FeatER(24, (16, 8), 3, 2, drop_path=0.5, recompute=recompute), []
        maps = torch.randn(4, 24, 8, 16, requires_grad=True)
        hooks = torch.autograd.graph.saved_tensors_hooks(
            lambda t, saved=saved: saved.append(t.numel()) or t, lambda t: t
        )
        with hooks, torch.autocast("cpu", torch.bfloat16, mixed):
            (out,) = neck((maps,))
        (out * torch.randn(out.shape)).sum().backward()
        results.append(
            (torch.cat([p.grad.flatten() for p in (maps, *neck.parameters())]), sum(saved))
        )
    (plain, kept_plain), (again, kept_again) = results
    assert (plain - again).norm() < (0.02 if mixed else 1e-5) * plain.norm()
    assert kept_again < kept_plain / 5
