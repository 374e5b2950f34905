"""Watch a video's background: for cuts, for the camera's motion, and for straight edges."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from feater_mm.structures.camera import Background

_FLOW_SIDE, _EDGE_SIDE, _CUT_SIDE, _SCENE_SIDE = 400, 1280, 32, 160  # each job's longer side
_CORNERS, _FEWEST_CORNERS = 64, 8
_STILL = 0.15  # pixels at that size, by which most corners of a fixed camera move at most
_GLANCE, _CALM = 4, 2.0  # At rest, every so many frames are checked, while levels change less.
_RESEED = 0.7  # the share of the corners below which new ones are chosen
_LOST = 0.3  # and the share that a cut leaves at most
_CHANGED_LEVEL, _CHANGED_SHARE, _ALIKE = 12, 0.3, 0.8  # what a cut does to the picture
_EDGES, _SHORTEST_EDGE = 300, 0.02  # how many are kept, and from which share of the longer side
_STIRRED_LEVEL, _STIRRED_CELLS = 20, 6  # what the smallest person who can be posed changes
_FAINT_LEVEL = 10  # lower, so that a window also takes in someone of little contrast
_MARGIN = 0.1  # of a person's size, around their box


def _shrunk(image: np.ndarray, side: int) -> np.ndarray:
    """Averaging every pixel of a large picture would take longer than all the rest."""
    scale = min(side / max(image.shape[:2]), 1)
    width, height = (max(round(length * scale), 1) for length in image.shape[1::-1])
    twice = cv2.resize(image, (2 * width, 2 * height))
    return cv2.resize(twice, (width, height), interpolation=cv2.INTER_AREA)


def _outside(boxes: Sequence[np.ndarray], image: np.ndarray, small: np.ndarray) -> np.ndarray:
    """The mask, at the size of ``small``, of what the boxes in ``image`` leave free."""
    mask = np.ones(small.shape[:2], np.uint8)
    for box in boxes:
        grown = box + _MARGIN * (box[2:] - box[:2]).max() * np.array([-1, -1, 1, 1])
        left, top, right, bottom = (grown * len(small) / len(image)).clip(0).astype(int)
        mask[top : bottom + 1, left : right + 1] = 0
    return mask


def _at(mask: np.ndarray, points: np.ndarray) -> np.ndarray:
    columns, rows = points.round().astype(int).clip(0, np.subtract(mask.shape[::-1], 1)).T
    return mask[rows, columns] > 0


def _enlarged(points: np.ndarray, small: np.ndarray, image: np.ndarray) -> np.ndarray:
    return ((points + 0.5) * np.divide(image.shape[1::-1], small.shape[1::-1]) - 0.5).astype("f4")


def straight_edges(image: np.ndarray, boxes: Sequence[np.ndarray]) -> np.ndarray:
    """The ends (N, 2, 2) of the longest line segments outside the boxes."""
    grey = cv2.cvtColor(_shrunk(image, _EDGE_SIDE), cv2.COLOR_RGB2GRAY)
    found = cv2.createLineSegmentDetector().detect(grey)[0] if min(grey.shape) > 16 else None
    edges = np.zeros((0, 2, 2)) if found is None else found.reshape(-1, 2, 2)
    lengths = np.linalg.norm(edges[:, 1] - edges[:, 0], axis=1)
    free = _outside(boxes, image, grey)
    lengths *= _at(free, edges[:, 0]) | _at(free, edges[:, 1])
    # Black bars and captions are upright in the picture, whatever the camera's tilt.
    lengths *= np.abs(edges[:, 1] - edges[:, 0]).min(1) > 0.01
    longest = np.argsort(-lengths)[:_EDGES]
    return _enlarged(
        edges[longest[lengths[longest] > _SHORTEST_EDGE * max(grey.shape)]], grey, image
    )


class Scene(NamedTuple):
    """A small copy of a frame, and the mask of what its people leave free."""

    colours: np.ndarray
    free: np.ndarray

    @classmethod
    def of(cls, image: np.ndarray, boxes: Sequence[np.ndarray]) -> Scene:
        """``boxes`` are the people's."""
        small = _shrunk(_shrunk(image, 2 * _SCENE_SIDE), _SCENE_SIDE)
        return cls(small, _outside(boxes, image, small))

    def differs(self, other: Scene) -> bool:
        """Whether anything has changed that the people do not explain, or they hide too much."""
        free = self.free * other.free
        changes = cv2.absdiff(self.colours, other.colours).max(2) * free
        return bool(free.mean() < 0.5 or (changes > _STIRRED_LEVEL).sum() >= _STIRRED_CELLS)

    def unsettled_region(self, other: Scene) -> np.ndarray:
        """The box, in shares of the picture, around the people of both and every faint change."""
        changed = cv2.absdiff(self.colours, other.colours).max(2) > _FAINT_LEVEL
        left, top, width, height = cv2.boundingRect(changed | (1 - self.free * other.free))
        return np.array([left, top, left + width, top + height]) / np.tile(changed.shape[::-1], 2)


class BackgroundTracker:
    """Follows corners by Lucas and Kanade's optical flow. Call ``follow`` with each frame."""

    def __init__(self) -> None:
        self._grey: np.ndarray | None = None  # the last frame in which the corners moved
        self._corners: np.ndarray = np.zeros((0, 2), np.float32)
        self._seeded = 0
        self._shift: np.ndarray = np.zeros(2, np.float32)  # the last one: the search starts there
        self._colours, self._change = np.zeros(0), 0.0
        self._rested = 0  # frames since the corners last moved
        self._shot_start = self._edges_due = -math.inf

    def follow(self, image: np.ndarray, boxes: Sequence[np.ndarray]) -> Background:
        """``boxes`` are where people were last, whose motion is not the camera's."""
        changed = self._changed_at_once(
            _shrunk(_shrunk(image, 2 * _CUT_SIDE), _CUT_SIDE), image, boxes
        )
        self._rested += 1
        if self._rested > 2 * _GLANCE and self._rested % _GLANCE and self._change < _CALM:
            return Background()
        grey = cv2.cvtColor(_shrunk(image, _FLOW_SIDE), cv2.COLOR_RGB2GRAY)
        free = _outside(boxes, image, grey)
        before, now = self._flow(grey, free)
        is_lost = len(now) < max(_LOST * len(self._corners), _FEWEST_CORNERS)
        is_cut = changed and is_lost
        moved = not is_lost and np.median(np.linalg.norm(now - before, axis=1)) > _STILL
        if is_lost or len(now) < _RESEED * self._seeded:
            spacing = math.sqrt(grey.size / _CORNERS) * 0.7
            found = cv2.goodFeaturesToTrack(grey, _CORNERS, 1e-3, spacing, mask=free, blockSize=7)
            self._corners = np.zeros((0, 2), np.float32) if found is None else found[:, 0]
            self._grey, self._seeded = grey, len(self._corners)
        elif moved:  # A fixed camera is compared with one frame, and so cannot drift.
            self._grey, self._corners = grey, now
        if moved or is_lost:
            self._rested = 0
        if is_cut:
            self._edges_due = -math.inf
        matches = _enlarged(np.stack([before, now], 1), grey, image) if moved else None
        self._shift = self._shift / 2 if is_lost else np.median(now - before, 0) * moved
        return Background(is_cut, np.zeros((0, 2, 2)) if is_lost else matches)

    def edges(
        self, image: np.ndarray, boxes: Sequence[np.ndarray], time: float
    ) -> np.ndarray | None:
        """The straight edges of a shot's first frame, and of ever fewer of its later ones."""
        if time < self._edges_due:
            return None
        if self._edges_due == -math.inf:
            self._shot_start = time
        self._edges_due = time + max(2 * (time - self._shot_start), 2)
        return straight_edges(image, boxes)

    def _flow(self, grey: np.ndarray, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The corners that are found again, and roughly move as one picture."""
        before, none = self._corners, (self._corners[:0], self._corners[:0])
        if self._grey is None or len(before) < _FEWEST_CORNERS:
            return none
        search: Any = {"winSize": (15, 15), "maxLevel": 3, "flags": cv2.OPTFLOW_USE_INITIAL_FLOW}
        guess = before + self._shift
        now, found, errors = cv2.calcOpticalFlowPyrLK(self._grey, grey, before, guess, **search)
        inside = ((now >= 0) & (now < grey.shape[::-1])).all(1)
        kept = (found[:, 0] > 0) & (errors[:, 0] < 20) & inside & _at(free, now)
        before, now = before[kept], now[kept]
        if len(now) < _FEWEST_CORNERS:
            return none
        _, agree = cv2.estimateAffine2D(before, now, ransacReprojThreshold=2, refineIters=0)
        return before[agree[:, 0] > 0], now[agree[:, 0] > 0]

    def _changed_at_once(
        self, tiny: np.ndarray, image: np.ndarray, boxes: Sequence[np.ndarray]
    ) -> bool:
        """A flash keeps the picture's pattern, and a fast pan changes it in every frame."""
        before, self._colours = self._colours, tiny.astype(float)
        if before.shape != tiny.shape:
            return False
        free = _outside(boxes, image, tiny) > 0
        free |= free.mean() < 0.25
        differences = np.abs(before - tiny)[free].max(1)
        change_before, self._change = self._change, float(differences.mean())
        a, b = (colours[free].ravel() - colours[free].mean() for colours in (before, self._colours))
        alike = a @ b > _ALIKE * math.sqrt((a @ a) * (b @ b))
        changed = (differences > _CHANGED_LEVEL).mean() > _CHANGED_SHARE
        return bool(changed and not alike and self._change > 2 * change_before)
