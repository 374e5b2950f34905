"""Draws from a dataset or a mixture, as a function of the seed and the position in the run."""

import random
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from mmengine.dist import get_dist_info
from mmpose.registry import DATA_SAMPLERS
from torch.utils.data import Sampler

from feater_mm.errors import InputError

_BLOCK = 1000  # Each run of this many positions holds the sources in exactly their shares.


class Draw(NamedTuple):
    """One sample of one source, and the seed of its augmentation."""

    source: int
    item: int
    seed: int


def _sources(dataset: Any) -> list[Any]:
    return dataset.datasets if hasattr(dataset, "ratios") else [dataset]


def load_draws(dataset: Any, draws: Sequence[Draw]) -> list[Any]:
    """The augmented samples. MMPose's transforms use the global generators, which this seeds."""
    samples = []
    for source, item, seed in draws:
        np.random.seed(seed)
        random.seed(seed)
        samples.append(_sources(dataset)[source][item])
    return samples


@lru_cache(maxsize=32)
def _shuffled(size: int, *seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(size)


@DATA_SAMPLERS.register_module()
class MixtureSampler(Sampler[Draw]):
    """Goes through a dataset, or each source of a ``MixedDataset``, without replacement.

    Any position can be computed directly, so resuming skips nothing and loads nothing twice.

    Args:
        epoch_length: Samples per epoch over all ranks, in multiples of the largest source.
        shuffle: Take each source's samples in random order.
    """

    def __init__(
        self, dataset: Any, epoch_length: float = 1, shuffle: bool = True, seed: int | None = None
    ) -> None:
        # A DataLoader prefers this method, so any dataset takes draws without being wrapped.
        dataset.__getitems__ = partial(load_draws, dataset)
        self.rank, self.world_size = get_dist_info()
        self.sizes, self.shuffle = [len(source) for source in _sources(dataset)], shuffle
        if not all(self.sizes):
            empty = _sources(dataset)[self.sizes.index(0)]
            raise InputError(f"{getattr(empty, 'ann_file', empty)}: holds no labelled person.")
        ratios = getattr(dataset, "ratios", [1])
        self.edges = np.round(np.cumsum([0, *ratios]) * _BLOCK).astype(int)
        self.per_rank = int(np.ceil(epoch_length * max(self.sizes) / self.world_size))
        self.seed = seed or 0
        self.set_epoch(0)

    def draw(self, position: int) -> Draw:
        """The sample at a position of the whole run, counted over all ranks."""
        block, offset = divmod(position, _BLOCK)
        # One source needs no mixing, and each of its epochs then holds every sample once.
        slot = _shuffled(_BLOCK, self.seed, 0, block)[offset] if len(self.sizes) > 1 else offset
        source = int(np.searchsorted(self.edges, slot, side="right")) - 1
        first, last = self.edges[source : source + 2]
        drawn_before = int(block * (last - first) + slot - first)  # from this source
        source_epoch, index = divmod(drawn_before, self.sizes[source])
        if self.shuffle:
            index = _shuffled(self.sizes[source], self.seed, 1 + source, source_epoch)[index]
        seed = np.random.SeedSequence([self.seed, position]).generate_state(1)[0]
        return Draw(source, int(index), int(seed))

    def seek(self, start: int, stop: int) -> None:
        """Make the next iterator yield this rank's samples from ``start`` to ``stop``."""
        self._steps = range(start, stop)

    def set_epoch(self, epoch: int) -> None:
        """Make the next iterator yield this epoch."""
        self.seek(epoch * self.per_rank, (epoch + 1) * self.per_rank)

    def __iter__(self) -> Iterator[Draw]:
        return (self.draw(step * self.world_size + self.rank) for step in self._steps)

    def __len__(self) -> int:
        return self.per_rank
