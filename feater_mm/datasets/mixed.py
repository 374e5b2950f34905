"""Several datasets as one, each with its own pipeline and share of the batches."""

import random
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from mmpose.datasets.datasets.utils import parse_pose_metainfo
from mmpose.registry import DATASETS
from torch.utils.data import ConcatDataset

from feater_mm.datasets.metainfo import COCO_METAINFO
from feater_mm.errors import InputError

_LEAST_SHARE = 0.001


class Draw(NamedTuple):
    """One sample of one source, and the seed of its augmentation."""

    source: int
    item: int
    seed: int


@DATASETS.register_module()
class MixedDataset(ConcatDataset):
    """Takes a ``Draw`` from ``MixtureSampler``, or a plain index into all sources in a row.

    Args:
        ratios: Each source's share, in any unit. A source with 0 is not opened.
        pipeline: Transforms for all sources, after each one's own.
        metainfo: The keypoints that the model predicts. Checkpoints record it.
    """

    METAINFO = COCO_METAINFO

    def __init__(
        self,
        datasets: Sequence[dict],
        ratios: Sequence[float] | None = None,
        pipeline: Sequence[dict] = (),
        metainfo: dict | None = None,
    ) -> None:
        shares = np.array([1] * len(datasets) if ratios is None else ratios, float)
        if len(shares) != len(datasets) or shares.min() < 0 or not shares.any():
            raise InputError(f"Expected {len(datasets)} ratios, none negative, but got {ratios}.")
        configs = [config for config, share in zip(datasets, shares, strict=True) if share]
        self.ratios = shares[shares > 0] / shares.sum()
        if self.ratios.min() < _LEAST_SHARE:
            raise InputError(
                f"Each ratio must be 0 or at least {_LEAST_SHARE} of their sum: {ratios}."
            )
        pipelines = [[*config.get("pipeline", ()), *pipeline] for config in configs]
        super().__init__(
            DATASETS.build({**config, "pipeline": steps})
            for config, steps in zip(configs, pipelines, strict=True)
        )
        self.metainfo = parse_pose_metainfo(metainfo or self.METAINFO)

    def __getitem__(self, draw: Any) -> Any:
        if not isinstance(draw, Draw):
            return super().__getitem__(draw)
        # MMPose's transforms use the global generators.
        np.random.seed(draw.seed)
        random.seed(draw.seed)
        return self.datasets[draw.source][draw.item]
