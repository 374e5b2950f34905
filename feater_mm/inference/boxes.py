"""Boxes that the user supplies: from Python, or in a COCO file."""

import json
import math
import re
import unicodedata
from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from feater_mm.errors import InputError
from feater_mm.media import PICTURE_SUFFIXES, files_in
from feater_mm.structures.detection import Detections, Detector, VideoDetector

MAX_PEOPLE = 1000
_FARTHEST = 10  # sizes of the picture
_FRACTIONS = 2  # pixels; x + width, with both in fractions, is at most this
_LEAST_SCORE = 0.3  # Files of detections go down to scores near zero.


def checked_boxes(boxes: Any, width: int, height: int) -> np.ndarray:
    """Corners (N, 4) that each enclose some of the picture."""
    try:
        array = np.array(boxes, float).reshape(len(boxes), 4)
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError("Expected boxes as [[x1, y1, x2, y2], ...].") from error
    if len(array) > MAX_PEOPLE:
        raise InputError(f"{len(array)} boxes are past the limit of {MAX_PEOPLE} in one picture.")
    for box in array:
        if not (np.isfinite(box).all() and (box[2:] > box[:2]).all()):
            raise InputError(
                f"Box {box.tolist()} is not (x1, y1, x2, y2) with x1 < x2 and y1 < y2."
            )
        if (box[2:] <= 0).any() or (box[:2] >= (width, height)).any():
            raise InputError(f"Box {box.tolist()} lies outside the {width}x{height} picture.")
        if np.abs(box).max() > _FARTHEST * max(width, height):
            raise InputError(f"Box {box.tolist()} reaches far past the {width}x{height} picture.")
        if np.abs(box).max() <= _FRACTIONS < min(width, height):
            raise InputError(
                f"Box {box.tolist()} seems to be in fractions of the picture. Expected pixels."
            )
    return array.astype(np.float32)


class CheckedDetector:
    """A ``VideoDetector`` from a user's detector, whose answers are checked like given boxes."""

    def __init__(self, detector: Detector) -> None:
        self._for_photos = detector
        self._for_videos: Detector = detector
        self.threshold = -math.inf
        if isinstance(detector, VideoDetector):
            self._for_videos, self.threshold = detector.candidates, detector.threshold

    def __call__(self, image: np.ndarray) -> Detections:
        return _detect(self._for_photos, image)

    def candidates(self, image: np.ndarray) -> Detections:
        return _detect(self._for_videos, image)


def _detect(detector: Detector, image: np.ndarray) -> Detections:
    found = detector(image)
    try:
        boxes, scores = found
        scores = np.asarray_chkfinite(scores, np.float32).reshape(len(boxes))
    except (ValueError, TypeError) as error:
        raise InputError("Expected the detector to return boxes (N, 4) and scores (N,).") from error
    return checked_boxes(boxes, *image.shape[1::-1]), scores


def _key(identifier: object) -> str:
    """One spelling for 7, 7.0, "7" and "007"."""
    return re.sub(r"^0*(\d+)(\.0)?$", r"\1", str(identifier))


def _parts(name: str) -> tuple[str, ...]:
    return PurePosixPath(unicodedata.normalize("NFC", name).replace("\\", "/")).parts


def _listed_elsewhere(picture: Path, listed: tuple[str, ...]) -> bool:
    other = picture.absolute().parent.parent.joinpath(*listed[-2:])
    return len(listed) > 1 and other.is_file() and not other.samefile(picture)


class CocoBoxes:
    """The people's boxes in a COCO annotation file, or in a COCO list of detections."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._boxes: dict[str, list[list[float]]] = defaultdict(list)
        self._images: dict[str, list[dict]] | None = None
        try:
            self._read(json.loads(path.read_bytes()))
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            cause = f"an entry has no {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{path}: not a COCO file of boxes ({cause}).") from error

    def _read(self, document: Any) -> None:
        entries, named = document, None
        if isinstance(document, dict):
            entries, named = document["annotations"], document.get("categories")
            self._images = defaultdict(list)
            for image in document["images"]:
                parts = _parts(image["file_name"])
                self._images[parts[-1]].append({**image, "parts": parts})
        kinds = {_key(entry.get("category_id")) for entry in entries}
        # Without names, a person is COCO's 1, or 0 where the categories count from there.
        people = kinds if len(kinds) == 1 else {"0" if "0" in kinds else "1"}
        if named and len(named) > 1:
            people = {
                _key(kind["id"]) for kind in named if kind["name"].strip().lower() == "person"
            }
            if not people:
                raise ValueError("none of its categories is 'person'")
        for entry in entries:
            x, y, width, height = map(float, entry["bbox"] or [0] * 4)
            sure = float(entry.get("score", 1)) >= _LEAST_SCORE
            one_person = _key(entry.get("category_id")) in people and not int(
                entry.get("iscrowd") or 0
            )
            if one_person and sure and width and height:
                self._boxes[_key(entry["image_id"])].append([x, y, x + width, y + height])

    def pictures_in(self, folder: Path) -> list[Path]:
        """The pictures of a folder that the file may have boxes for."""
        found = files_in(folder, PICTURE_SUFFIXES)
        return [p for p in found if self._images is None or _parts(p.name)[-1] in self._images]

    def of(self, picture: Path, width: int, height: int) -> list[list[float]]:
        """The corners for a picture of this upright size."""
        if self._images is None:  # Detections name no files. COCO's are named by their ids.
            if picture.stem in self._boxes:
                return self._boxes[picture.stem]
            if not (number := re.search(r"\d+$", picture.stem)):
                raise InputError(f"{self.path} has image ids only, and this name ends in none.")
            return self._boxes.get(_key(number[0]), [])
        parts = _parts(str(picture.absolute()))
        images = self._images.get(parts[-1], [])
        # The folder may have been renamed, unless the listed one is there too.
        if len(images) > 1 or (images and _listed_elsewhere(picture, images[0]["parts"])):
            images = [image for image in images if parts[-len(image["parts"]) :] == image["parts"]]
        if len(images) != 1:
            raise InputError(f"{self.path} lists it {len(images)} times among its images.")
        stated = images[0].get("width") or width, images[0].get("height") or height
        if tuple(map(float, stated)) != (width, height):
            raise InputError(
                f"{self.path} says that it is {stated[0]}x{stated[1]}, but upright it is "
                f"{width}x{height}."
            )
        return self._boxes.get(_key(images[0]["id"]), [])
