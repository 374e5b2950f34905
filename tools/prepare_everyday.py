"""Turn the public downloads of COCO and Stanford40 into the files that feater-open trains on."""

import argparse
import json
import random
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from PIL import Image
from tqdm import tqdm

from feater_mm import Inferencer
from feater_mm.errors import InputError, exit_on_input_error
from feater_mm.geometry.skeleton import COCO_NAMES

COCO_PHOTOS = {"train": 3359, "val": 350}
LEAST_SCORE = 0.3

Record = tuple[Path, dict[str, Any], list[dict[str, Any]]]  # a photo, its entry and its people


def coco(folder: Path, split: str, count: int) -> Iterator[Record]:
    """A seeded sample of the photos that have labelled people, with those people alone."""
    path = folder / "annotations" / f"person_keypoints_{split}2017.json"
    document = json.loads(path.read_bytes())
    people: dict[int, list[dict]] = {}
    for person in document["annotations"]:
        if person["num_keypoints"] and not person["iscrowd"]:
            person.pop("segmentation", None)
            people.setdefault(person["image_id"], []).append(person)
    images = [image for image in document["images"] if image["id"] in people]
    for image in random.Random(0).sample(images, min(count, len(images))):
        yield folder / f"{split}2017" / image["file_name"], image, people[image["id"]]


def stanford40(folder: Path, labeller: Inferencer) -> Iterator[Record]:
    """Each photo's person in the dataset's own box, with model-labelled keypoints."""
    files = sorted((folder / "XMLAnnotations").glob("[!.]*.xml"))
    if not files:
        raise InputError(f"{folder}: expected Stanford40's JPEGImages/ and XMLAnnotations/.")
    for number, file in enumerate(tqdm(files, disable=None), 1):
        try:
            root = ElementTree.parse(file).getroot()
            corners = ("xmin", "ymin", "xmax", "ymax")
            x1, y1, x2, y2 = (float(root.findtext(f"object/bndbox/{n}", "")) for n in corners)
        except (ElementTree.ParseError, ValueError) as error:
            raise InputError(f"{file}: expected an object with a bndbox ({error}).") from error
        photo = folder / "JPEGImages" / f"{file.stem}.jpg"
        with Image.open(photo) as picture:
            pixels = np.asarray(picture.convert("RGB"))
        (person,) = labeller(pixels, [[x1, y1, x2, y2]])
        sure = person.keypoint_scores[:, None] >= LEAST_SCORE
        keypoints = np.pad(person.keypoints.round(1), ((0, 0), (0, 1)), constant_values=2) * sure
        annotation = {
            **{"id": number, "image_id": number, "category_id": 1, "iscrowd": 0},
            "bbox": [x1, y1, x2 - x1, y2 - y1],
            "keypoints": keypoints.ravel().tolist(),
            "num_keypoints": int(sure.sum()),
        }
        height, width = pixels.shape[:2]
        image = {"id": number, "file_name": photo.name, "width": width, "height": height}
        yield photo, image, [annotation]


def write(records: Iterator[Record], folder: Path) -> None:
    """Copy the photos into ``folder``, and write their labels beside it."""
    labels = folder.with_suffix(".json")
    if labels.exists():
        raise InputError(f"{labels} exists already. Remove it or choose another --out.")
    folder.mkdir(parents=True, exist_ok=True)
    images, annotations = [], []
    for photo, image, people in records:
        shutil.copyfile(photo, folder / photo.name)
        images.append({**image, "file_name": photo.name})
        annotations += people
    categories = [{"id": 1, "name": "person", "keypoints": COCO_NAMES}]
    document = {"images": images, "annotations": annotations, "categories": categories}
    labels.write_text(json.dumps(document))
    print(f"Wrote {len(annotations)} people to {labels}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", choices=["coco", "stanford40"])
    parser.add_argument("folder", type=Path, help="its download, unpacked")
    parser.add_argument("--out", type=Path, default="data/everyday")
    parser.add_argument("--photos", type=int, help="of each COCO split; default: as in the recipe")
    parser.add_argument("--model", default="feater-open", help="the one that labels Stanford40")
    parser.add_argument("--weights")
    args = parser.parse_args()
    if args.dataset == "coco":
        for split, count in COCO_PHOTOS.items():
            write(coco(args.folder, split, args.photos or count), args.out / f"coco_{split}")
    else:
        labeller = Inferencer(args.model, args.weights, flip_test=True)
        if tuple(labeller.keypoint_names) != COCO_NAMES:
            raise InputError(f"{args.model}: expected a model of COCO's 17 keypoints.")
        write(stanford40(args.folder, labeller), args.out / "stanford40")


if __name__ == "__main__":
    with exit_on_input_error():
        main()
