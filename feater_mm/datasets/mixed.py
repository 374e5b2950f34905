"""Several datasets as one, each with its own pipeline and share of the batches."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from mmpose.datasets.datasets.utils import parse_pose_metainfo
from mmpose.registry import DATASETS
from torch.utils.data import ConcatDataset

from feater_mm.errors import InputError
from feater_mm.weights.meta import COCO_METAINFO

_LEAST_SHARE = 0.001


@DATASETS.register_module()
class MixedDataset(ConcatDataset):
    """All sources in a row. ``MixtureSampler`` draws from them at their ratios.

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
        **misplaced: Any,
    ) -> None:
        if misplaced:
            raise InputError(
                f"This dataset mixes {len(datasets)} sources, each with its own settings. Give "
                f"them as in dataset.datasets.0.{next(iter(misplaced))}, not for the mixture."
            )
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


def upgraded(dataset: dict) -> dict:
    """Version 0.1 wrapped one dataset too, so configs that inherit ours may list ``datasets``."""
    if dataset.get("type") != "CocoDataset" or not isinstance(dataset.get("datasets"), list):
        return dataset
    keys = ("datasets", "ratios", "pipeline", "metainfo")
    return {"type": "MixedDataset", **{key: dataset[key] for key in keys if key in dataset}}
