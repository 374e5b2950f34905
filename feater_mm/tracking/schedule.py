"""When the detector must run, and on which part of the picture."""

import math
from collections.abc import Sequence

import numpy as np

from feater_mm.tracking.background import Scene
from feater_mm.tracking.config import TrackerConfig
from feater_mm.tracking.measures import confidence
from feater_mm.tracking.state import FollowedPose

_ROUNDING = 1e-3  # seconds


class DetectorSchedule:
    """For one shot. ``followed`` are always the poses of the current frame."""

    def __init__(self, config: TrackerConfig) -> None:
        self.config = config
        self._run_time = self._whole_run_time = self._comparison_time = -math.inf
        self._scene: Scene  # as the detector last saw it

    def is_due(
        self,
        followed: Sequence[FollowedPose],
        image: np.ndarray,
        time: float,
        hindsight: float,
        just_lost: bool,
    ) -> bool:
        """``hindsight`` is as the tracker's, and ``just_lost`` says that someone may show again."""
        config, waited = self.config, time - self._run_time + _ROUNDING
        for seen in followed:  # A pose model finds a pose even where nobody is left.
            sure, box = confidence(seen.person), seen.person.box
            if sure < seen.reference - config.confidence_drop:
                return True
            at_edge = (box[:2] <= 0).any() or (box[2:] >= image.shape[1::-1]).any()
            unsure = sure < config.keep_alive_confidence
            tumbles = time - seen.tumbled < config.tumbling_time
            if (at_edge or tumbles) and unsure and waited >= config.edge_detect_interval:
                return True
        if waited < (config.lost_detect_interval if just_lost else config.detect_interval):
            return False
        unsettled = any(
            just_lost or seen.misses or confidence(seen.person) < config.keep_alive_confidence
            for seen in followed
        )
        if unsettled or waited >= min(config.quiet_detect_interval, hindsight):
            return True
        if time - self._comparison_time + _ROUNDING < config.compare_interval:
            return False
        self._comparison_time = time
        return self._scene.differs(_scene(image, followed))

    def region(
        self, followed: Sequence[FollowedPose], image: np.ndarray, time: float
    ) -> np.ndarray:
        """The box, in shares of the picture, outside which the last run's answer still holds."""
        if time - self._whole_run_time + _ROUNDING >= self.config.whole_detect_interval:
            self._whole_run_time = time
            return np.array([0.0, 0, 1, 1])
        return self._scene.unsettled_region(_scene(image, followed))

    def has_run(self, followed: Sequence[FollowedPose], image: np.ndarray, time: float) -> None:
        """Note a run, with the poses as it left them."""
        self._run_time, self._scene = time, _scene(image, followed)


def _scene(image: np.ndarray, followed: Sequence[FollowedPose]) -> Scene:
    return Scene.of(image, [seen.person.box for seen in followed])
