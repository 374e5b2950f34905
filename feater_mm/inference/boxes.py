"""Boxes that the user supplies: from Python, or in a COCO file."""

import json
from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from feater_mm.errors import InputError

MAX_PEOPLE = 1000
_LEAST_SCORE = 0.3  # Files of detections go down to scores near zero.


def checked_boxes(boxes: Any, width: int, height: int) -> np.ndarray:
    """Corners (N, 4) that each enclose some of the picture."""
    try:
        array = np.array(boxes, np.float32).reshape(len(boxes), 4)
    except (ValueError, TypeError) as error:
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
    return array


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
        entries, people = document, {"1"}
        if isinstance(document, dict):
            entries, self._images = document["annotations"], defaultdict(list)
            for image in document["images"]:
                parts = PurePosixPath(image["file_name"].replace("\\", "/")).parts
                self._images[parts[-1]].append({**image, "parts": parts})
            if named := document.get("categories"):
                people = {
                    str(kind["id"])
                    for kind in named
                    if len(named) == 1 or kind["name"].strip().lower() == "person"
                }
            if not people:
                raise ValueError("none of its categories is 'person'")
        for entry in entries:
            x, y, width, height = map(float, entry["bbox"])
            is_person = "category_id" not in entry or str(entry["category_id"]) in people
            sure = float(entry.get("score", 1)) >= _LEAST_SCORE
            if is_person and sure and not int(entry.get("iscrowd") or 0) and width and height:
                self._boxes[str(entry["image_id"])].append([x, y, x + width, y + height])

    def of(self, picture: Path, width: int, height: int) -> list[list[float]]:
        """The corners for a picture of this upright size."""
        if self._images is None:  # Detections name no files. COCO's are named by their ids.
            number = picture.stem.rpartition("_")[2]
            if not number.isdecimal():
                raise InputError(f"{self.path} has image ids only, and this name is not one.")
            return self._boxes.get(str(int(number)), [])
        images = self._images.get(picture.name, [])
        if len(images) > 1:
            parts = picture.absolute().parts
            images = [image for image in images if parts[-len(image["parts"]) :] == image["parts"]]
        if len(images) != 1:
            raise InputError(f"{self.path} lists it {len(images)} times among its images.")
        stated = images[0].get("width") or width, images[0].get("height") or height
        if tuple(map(float, stated)) != (width, height):
            raise InputError(
                f"{self.path} says that it is {stated[0]}x{stated[1]}, but upright it is "
                f"{width}x{height}."
            )
        return self._boxes.get(str(images[0]["id"]), [])
