"""Draws from a mixture of datasets, as a function of the seed and the position in the run."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from mmengine.dist import get_dist_info
from mmpose.registry import DATA_SAMPLERS
from torch.utils.data import Sampler

from feater_mm.datasets.mixed import Draw, MixedDataset

_BLOCK = 1000  # Each run of this many positions holds the sources in exactly their shares.


@lru_cache(maxsize=32)
def _shuffled(size: int, *seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(size)


@DATA_SAMPLERS.register_module()
class MixtureSampler(Sampler[Draw]):
    """Goes through each source without replacement, at the dataset's ratios.

    Any position can be computed directly, so resuming skips nothing and loads nothing twice.

    Args:
        epoch_length: Samples per epoch over all ranks, in multiples of the largest source.
    """

    def __init__(
        self, dataset: MixedDataset, epoch_length: float = 1, seed: int | None = None
    ) -> None:
        self.rank, self.world_size = get_dist_info()
        self.sizes = np.diff([0, *dataset.cumulative_sizes]).tolist()
        self.edges = np.round(np.cumsum([0, *dataset.ratios]) * _BLOCK).astype(int)
        self.per_rank = int(np.ceil(epoch_length * max(self.sizes) / self.world_size))
        self.seed = seed or 0
        self.set_epoch(0)

    def draw(self, position: int) -> Draw:
        """The sample at a position of the whole run, counted over all ranks."""
        block, offset = divmod(position, _BLOCK)
        slot = _shuffled(_BLOCK, self.seed, 0, block)[offset]
        source = int(np.searchsorted(self.edges, slot, side="right")) - 1
        first, last = self.edges[source : source + 2]
        lap, turn = divmod(int(block * (last - first) + slot - first), self.sizes[source])
        index = _shuffled(self.sizes[source], self.seed, 1 + source, lap)[turn]
        seed = np.random.SeedSequence([self.seed, position]).generate_state(1)[0]
        return Draw(source, int(index), int(seed))

    def seek(self, start: int, stop: int) -> None:
        """Make the next iterator yield this rank's samples from ``start`` to ``stop``."""
        self.turns = range(start, stop)

    def set_epoch(self, epoch: int) -> None:
        """Make the next iterator yield this epoch."""
        self.seek(epoch * self.per_rank, (epoch + 1) * self.per_rank)

    def __iter__(self) -> Iterator[Draw]:
        return (self.draw(turn * self.world_size + self.rank) for turn in self.turns)

    def __len__(self) -> int:
        return self.per_rank
