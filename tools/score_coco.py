"""The keypoint AP of what `feater infer` returns by default, on photos with COCO-format labels."""

import argparse
import contextlib
import io
from pathlib import Path

import numpy as np
from mmpose.datasets.datasets.utils import parse_pose_metainfo
from tqdm import tqdm
from xtcocotools.coco import COCO
from xtcocotools.cocoeval import COCOeval

from feater_mm import Inferencer, Person
from feater_mm.errors import InputError, exit_on_input_error
from feater_mm.geometry.skeleton import COCO_NAMES
from feater_mm.weights.meta import COCO_METAINFO

LEAST_SCORE = 0.2  # of the keypoints whose mean ranks a person, as in MMPose's CocoMetric


def result(person: Person, image_id: int) -> dict:
    """An entry of COCO's results."""
    scores = person.keypoint_scores
    sure = scores[scores > LEAST_SCORE]
    return {
        "image_id": image_id,
        "category_id": 1,
        "keypoints": np.column_stack([person.keypoints, scores]).ravel().tolist(),
        "score": float(person.score * sure.sum() / max(len(sure), 1)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("photos", type=Path, help="their folder")
    parser.add_argument(
        "--detect", action="store_true", help="use the detector, not the true boxes"
    )
    parser.add_argument("--model", default="feater-open")
    parser.add_argument("--weights")
    parser.add_argument("--precision", default="auto")
    args = parser.parse_args()

    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(str(args.labels))
    inferencer = Inferencer(args.model, args.weights, precision=args.precision)
    if tuple(inferencer.keypoint_names) != COCO_NAMES:
        raise InputError(f"{args.model}: expected a model of COCO's 17 keypoints.")
    results = []
    for image_id, image in tqdm(truth.imgs.items(), disable=None):
        people = [p for p in truth.imgToAnns[image_id] if any(p["keypoints"][2::3])]
        boxes = [[x, y, x + w, y + h] for x, y, w, h in (person["bbox"] for person in people)]
        found = inferencer(args.photos / image["file_name"], None if args.detect else boxes)
        results += [result(person, image_id) for person in found]
    if not results:
        raise InputError(f"{args.labels}: nobody was found in its photos.")
    with contextlib.redirect_stdout(io.StringIO()):
        sigmas = parse_pose_metainfo(COCO_METAINFO)["sigmas"]
        evaluation = COCOeval(truth, truth.loadRes(results), "keypoints", sigmas)
        evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
    print(f"AP {100 * evaluation.stats[0]:.1f} AR {100 * evaluation.stats[5]:.1f}")


if __name__ == "__main__":
    with exit_on_input_error():
        main()
