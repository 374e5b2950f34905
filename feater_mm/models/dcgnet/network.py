"""The encoder and decoder over the graph levels, and the body that they lie on."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from mmpose.registry import MODELS
from scipy import sparse
from torch import Tensor, nn

from feater_mm.body import hierarchy
from feater_mm.body.hierarchy import LEVEL_SIZES
from feater_mm.models.dcgnet.layers import Adjacency, GraphUnit, LevelAttention
from feater_mm.models.heads.hybrik import OnBody

_GLOBAL_WIDTH = 256
_LINKED_LEVEL = 3  # Its 26 nodes, about one for each bone, also meet in a fully connected layer.


@MODELS.register_module()
class DCGNet(OnBody):
    """From features at 1723 nodes to an offset of each.

    Args:
        in_channels: Of each node's features.
        widths: The features of each level.
        units: Graph units on each level, in the encoder and again in the decoder.
        adaptive: Learn the adjacency.
    """

    parametric = False
    nodes: Tensor  # (N,) the vertices of the finest level
    around: Tensor  # (V, 8) with ``weights``, the upsampling to the whole mesh
    weights: Tensor
    node_regressor: Tensor  # (P, N) from the nodes to the body's points

    def __init__(
        self,
        body: str,
        in_channels: int,
        widths: Sequence[int] = (32, 48, 64, 96, 96, 96),
        units: Sequence[int] = (1, 1, 2, 2, 1, 1),
        adaptive: bool = True,
    ) -> None:
        super().__init__(body)
        self.embed = nn.Linear(in_channels, widths[0])
        self.identity = nn.ParameterList(
            0.3 * torch.randn(size, width) for size, width in zip(LEVEL_SIZES, widths, strict=True)
        )
        self.adjacency = nn.ModuleList(Adjacency(size, adaptive) for size in LEVEL_SIZES)
        self.encoder, self.decoder = (
            nn.ModuleList(
                nn.ModuleList(GraphUnit(width) for _ in range(count))
                for width, count in zip(widths, units, strict=True)
            )
            for _ in range(2)
        )
        self.widen = nn.ModuleList(nn.Linear(a, b) for a, b in pairwise(widths))
        self.narrow = nn.ModuleList(nn.Linear(b, a) for a, b in pairwise(widths))
        flat = LEVEL_SIZES[_LINKED_LEVEL] * widths[_LINKED_LEVEL]
        self.link = nn.Sequential(
            nn.LayerNorm(flat),
            nn.Linear(flat, _GLOBAL_WIDTH),
            nn.ReLU(),
            nn.Linear(_GLOBAL_WIDTH, flat),
        )
        self.attention = LevelAttention(widths[0], len(widths))
        # Each level proposes an offset and a key, which cost far less to upsample than features.
        self.out = nn.ModuleList(nn.Linear(width, 4) for width in widths)
        for parameter in self.out.parameters():
            nn.init.zeros_(parameter)  # Training starts from the initial mesh.
        self._lay_out(None)

    def _lay_out(self, nodes: np.ndarray | None) -> None:
        """Build the graphs on these vertices, or on new ones."""
        template = self.body.template.cpu().numpy()
        graph = hierarchy.surface_graph(template, self.body.faces)
        nodes = hierarchy.sample_nodes(graph, template) if nodes is None else nodes
        levels = hierarchy.levels_of(graph, template, nodes)
        around, weights = hierarchy.upsampling(template, nodes, levels[0])
        rows = np.arange(len(template)).repeat(around.shape[1])
        up = sparse.csr_matrix((weights.ravel(), (rows, around.ravel())))
        arrays = {"nodes": nodes, "around": around, "weights": weights}
        arrays["node_regressor"] = self.body.point_regressor.cpu().numpy() @ up
        for index, pair in enumerate(hierarchy.transfers(levels, nodes)):
            arrays[f"down{index}"], arrays[f"up{index}"] = pair

        def tensor(array: np.ndarray) -> Tensor:
            dtype = torch.float32 if array.dtype.kind == "f" else torch.long
            return torch.tensor(array, dtype=dtype, device=self.body.template.device).contiguous()

        for name, array in arrays.items():
            # Weights belong to their nodes, and another gender's template would choose others.
            self.register_buffer(name, tensor(array), persistent=name == "nodes")
        for layer, level in zip(self.adjacency, levels, strict=True):
            layer.neighbours, layer.shares = tensor(level.neighbours), tensor(level.adjacency)

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *args: Any) -> None:
        before = self.nodes.clone()
        super()._load_from_state_dict(state_dict, prefix, *args)
        if not torch.equal(before, self.nodes):
            self._lay_out(self.nodes.cpu().numpy())

    def down(self, vertices: Tensor) -> Tensor:
        """The nodes (B, 1723, 3) of meshes (B, V, 3)."""
        return vertices.index_select(1, self.nodes)

    def up(self, nodes: Tensor) -> Tensor:
        """The meshes (B, V, 3) of nodes (B, 1723, 3)."""
        rows = nodes.transpose(0, 1).flatten(1).index_select(0, self.around.flatten())
        vertices = (self.weights[..., None] * rows.view(*self.around.shape, -1)).sum(1)
        return vertices.view(len(self.around), -1, 3).transpose(0, 1)

    def _units(self, stack: Any, level: int, features: Tensor) -> Tensor:
        for unit in stack[level]:
            features = unit(features, self.adjacency[level])
        return features

    def _transfer(self, name: str, features: Tensor) -> Tensor:
        matrix = getattr(self, name)
        rows = features.transpose(0, 1).reshape(matrix.shape[1], -1)
        return (matrix @ rows).view(len(matrix), -1, features.shape[2]).transpose(0, 1)

    def forward(self, features: Tensor) -> Tensor:
        """Features (B, 1723, C) to offsets (B, 1723, 3), of about unit size."""
        features, skips = self.embed(features), []
        for level in range(len(LEVEL_SIZES)):
            if level:
                features = self.widen[level - 1](self._transfer(f"down{level - 1}", features))
            features = self._units(
                self.encoder, level, features + self.identity[level].to(features.dtype)
            )
            if level == _LINKED_LEVEL:
                features = features + self.link(features.flatten(1)).view(features.shape)
            skips.append(features)

        features = self._units(self.decoder, -1, features)
        proposals = self.out[-1](features)
        for level in reversed(range(len(LEVEL_SIZES) - 1)):
            features = skips[level] + self._transfer(f"up{level}", self.narrow[level](features))
            features = self._units(self.decoder, level, features)
            proposals = torch.cat(
                [self.out[level](features), self._transfer(f"up{level}", proposals)], 2
            )
        return self.attention(features, proposals.float())
