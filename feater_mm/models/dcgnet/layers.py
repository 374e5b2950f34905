"""Graph layers. Features are (B, N, C)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from feater_mm.body.hierarchy import NEIGHBOURS

_RANK = 16
_GROUPS = 4


class Adjacency(nn.Module):
    """Mixes nodes by the mesh's own adjacency, plus what is learned if ``adaptive``.

    The learned part is signed: a change to each edge, and a low-rank matrix over all pairs, which
    ties distant nodes together. A full matrix would be three million weights at the finest level.
    """

    neighbours: Tensor
    shares: Tensor

    def __init__(self, size: int, adaptive: bool) -> None:
        super().__init__()
        self.adaptive = adaptive
        self.register_buffer("neighbours", torch.zeros(size, NEIGHBOURS, dtype=torch.long), False)
        self.register_buffer("shares", torch.zeros(size, NEIGHBOURS), False)
        if adaptive:
            self.edges = nn.Parameter(torch.zeros(size, NEIGHBOURS))
            self.gather = nn.Parameter(torch.randn(_RANK, size))
            self.spread = nn.Parameter(torch.zeros(size, _RANK))

    def forward(self, features: Tensor) -> Tensor:
        size, width = features.shape[1:]
        shares = (self.shares + self.edges if self.adaptive else self.shares).to(features.dtype)
        # With the nodes first, a neighbour is one whole row to copy.
        rows = features.transpose(0, 1).reshape(size, -1)
        near = rows.index_select(0, self.neighbours.flatten()).view(size, NEIGHBOURS, -1)
        mixed = (shares[:, None] @ near)[:, 0]
        if self.adaptive:
            mixed = mixed + self.spread @ (self.gather @ rows) * size**-0.5
        return mixed.view(size, -1, width).transpose(0, 1)


class GraphUnit(nn.Module):
    """Group normalisation, ReLU and a graph convolution, around a residual."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(_GROUPS, width)
        self.linear = nn.Linear(width, width)

    def forward(self, features: Tensor, adjacency: Adjacency) -> Tensor:
        normed = self.norm(features.transpose(1, 2)).transpose(1, 2)
        return features + adjacency(self.linear(F.relu(normed)))


class LevelAttention(nn.Module):
    """Graph attention from each finest node to every level's proposal at its place."""

    def __init__(self, width: int, levels: int) -> None:
        super().__init__()
        self.query = nn.Linear(width, levels)

    def forward(self, features: Tensor, proposals: Tensor) -> Tensor:
        """Fuse each level's offset and key, (B, N, levels * 4), to one offset (B, N, 3)."""
        proposals = proposals.reshape(-1, proposals.shape[1], self.query.out_features, 4)
        logits = F.leaky_relu(self.query(features)[..., None] + proposals[..., 3:], 0.2)
        return (logits.softmax(2) * proposals[..., :3]).sum(2)
