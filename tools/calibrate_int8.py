"""Calibrate int8 for a pose model's or a detector's weights, on photos with COCO-format labels."""

import argparse
import random
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from feater_mm.backends.calibration import SPARED, calibrate
from feater_mm.backends.int8 import SUFFIX, beside, write_ranges
from feater_mm.errors import InputError, exit_on_input_error
from feater_mm.inference.boxes import CocoBoxes
from feater_mm.inference.detector import MMDetDetector
from feater_mm.inference.estimator import Estimator
from feater_mm.media.images import read_image

CPU = torch.device("cpu")


def crops(estimator: Estimator, photos: list[Path], people: CocoBoxes) -> Iterator[torch.Tensor]:
    """One person of each photo."""
    chooser = random.Random(0)
    for photo in tqdm(photos, disable=None):
        image = read_image(photo)
        if boxes := people.of(photo, *image.shape[1::-1]):
            (cut,) = estimator.built.cut(image, np.array([chooser.choice(boxes)], np.float32))
            yield torch.from_numpy(cut.pixels)[None]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path, help="of training photos, not of those you score on")
    parser.add_argument("photos", type=Path, help="their folder")
    parser.add_argument("--model", default="feater-open")
    parser.add_argument("--body")
    parser.add_argument("--detector", help="calibrate this DETR instead")
    parser.add_argument("--weights", type=Path)
    parser.add_argument("--count", type=int, default=200, help="of photos; default: %(default)s")
    parser.add_argument(
        "--spare",
        type=float,
        default=SPARED,
        help="the share of the work that the most sensitive layers, which stay in float32, may "
        "have; default: %(default)s",
    )
    parser.add_argument("--out", type=Path, help="default: beside the weights, where it is found")
    args = parser.parse_args()
    if not args.out and not args.weights:
        parser.error("give --weights, or --out")
    out = args.out or beside(args.weights)
    if not out.name.endswith(SUFFIX):
        raise InputError(f"{out}: expected a name that ends in {SUFFIX}.")

    people = CocoBoxes(args.labels)
    photos = people.pictures_in(args.photos)
    photos = random.Random(0).sample(photos, min(max(args.count, 0), len(photos)))
    if args.detector:
        detector = MMDetDetector(args.detector, args.weights, CPU)
        if (network := detector.network).compile_through != "head":
            raise InputError(f"{args.detector}: expected a DETR that is compiled through its head.")
        inputs = (detector.resized(read_image(photo), True) for photo in tqdm(photos, disable=None))
        ranges = calibrate(network.whole_graph(), inputs, args.spare)
    else:
        estimator = Estimator(args.model, args.weights, args.body, CPU)
        graph = estimator.network.whole_graph()
        ranges = calibrate(graph, crops(estimator, photos, people), args.spare)
    write_ranges(out, ranges)
    print(f"Wrote {out}, for {len(ranges)} layers")


if __name__ == "__main__":
    with exit_on_input_error():
        main()
