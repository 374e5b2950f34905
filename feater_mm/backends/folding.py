"""Make a loaded model cheaper to run, without changing what it computes."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from mmcv.cnn import fuse_conv_bn
from mmengine.model.utils import _BatchNormXd
from torch import Tensor, nn

from feater_mm.models.pointwise import quicken_linear_layers

_NORMS = nn.BatchNorm2d, _BatchNormXd  # The second is what a SyncBatchNorm was turned into.


def prepare(model: nn.Module, example: Tensor) -> None:
    """Fold the backbone's batch norms, and choose the faster memory layout and linear layers."""
    model.to(example.device).requires_grad_(False)
    fold_batch_norms(model.get_submodule("backbone"), example[:1])
    quicken_linear_layers(model)
    model.to(memory_format=torch.channels_last)


def fold_batch_norms(network: nn.Module, example: Tensor) -> None:
    """Fold each plain batch norm into the convolution whose output only it reads.

    The pairs come from autograd's graph of one pass. Given a whole network, mmcv guesses them from
    the order of attributes, and drops the activation inside timm's ``BatchNormAct2d``.
    """
    if not any(type(layer) in _NORMS for layer in network.modules()):
        return
    pairs = _foldable_pairs(network, example)
    for conv, norm in pairs.items():
        fuse_conv_bn(nn.Sequential(conv, norm)).requires_grad_(False)
    folded = set(pairs.values())
    for parent in list(network.modules()):
        for name, child in list(parent.named_children()):
            if child in folded:
                setattr(parent, name, nn.Identity())


def _foldable_pairs(network: nn.Module, example: Tensor) -> dict[Any, Any]:
    calls: Counter[nn.Module] = Counter()
    producers: dict[Any, nn.Module] = {}  # by autograd's node for their output
    readers: dict[Any, nn.Module] = {}

    def note(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        calls[layer] += 1
        if type(layer) not in _NORMS:
            producers[output.grad_fn] = layer
        elif layer.track_running_stats:
            readers[inputs[0].grad_fn] = layer

    # Subclasses of the convolution may standardise their weights, or add steps of their own.
    layers = [layer for layer in network.modules() if type(layer) in (nn.Conv2d, *_NORMS)]
    hooks = [layer.register_forward_hook(note) for layer in layers]
    forget: Callable[[Any], Any] = lambda _: None  # noqa: E731  (There is no backward pass.)
    with (
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autograd.graph.saved_tensors_hooks(forget, forget),
    ):
        outputs = network(example.clone().requires_grad_())
    for hook in hooks:
        hook.remove()

    waiting = [part.grad_fn for part in outputs if isinstance(part, Tensor)]
    uses: Counter[Any] = Counter()
    while waiting:
        uses[node := waiting.pop()] += 1
        if node is not None and uses[node] == 1:
            waiting += [earlier for earlier, _ in node.next_functions]
    return {
        producers[node]: norm
        for node, norm in readers.items()
        if node is not None and node in producers
        if uses[node] == calls[norm] == calls[producers[node]] == 1
    }
