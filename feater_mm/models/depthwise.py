"""Depthwise convolutions of 5x5 that train through ``kernels/depthwise.py`` on CPUs."""

from torch import Tensor, nn

from feater_mm import kernels


class _WideDepthwise(nn.Conv2d):
    def forward(self, maps: Tensor) -> Tensor:
        if not (self.training and kernels.usable(maps, self.groups)):
            return super().forward(maps)
        from feater_mm.kernels.depthwise import depthwise  # a slow import

        return depthwise(maps, self.weight)


def quicken_depthwise_layers(network: nn.Module) -> None:
    """Make those of another library's network do so, where they keep the maps' size."""
    for layer in network.modules():
        if (
            type(layer) is nn.Conv2d
            and layer.groups == layer.in_channels == layer.out_channels
            and (layer.kernel_size, layer.padding) == ((5, 5), (2, 2))
            and layer.stride == layer.dilation == (1, 1)
            and layer.padding_mode == "zeros"
            and layer.bias is None
        ):
            layer.__class__ = _WideDepthwise
