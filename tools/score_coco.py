"""The keypoint AP of what `feater infer` returns by default, on photos with COCO-format labels."""

import argparse
from pathlib import Path

from tqdm import tqdm

from feater_mm import Inferencer, zoo
from feater_mm.errors import InputError, exit_on_input_error
from feater_mm.evaluation.keypoint_ap import KeypointAP, coco_result
from feater_mm.geometry.skeleton import COCO_NAMES


def results_of(
    inferencer: Inferencer, metric: KeypointAP, photos: Path, detect: bool
) -> list[dict]:
    """COCO's results for every photo of the labels."""
    results = []
    for image_id, image in tqdm(metric.truth.imgs.items(), disable=None, leave=False):
        people = [p for p in metric.truth.imgToAnns[image_id] if any(p["keypoints"][2::3])]
        boxes = [[x, y, x + w, y + h] for x, y, w, h in (person["bbox"] for person in people)]
        found = inferencer(photos / image["file_name"], None if detect else boxes)
        results += [coco_result(image_id, p.keypoints, p.keypoint_scores, p.score) for p in found]
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("photos", type=Path, help="their folder")
    parser.add_argument(
        "--detect", action="store_true", help="use the detector, not the true boxes"
    )
    parser.add_argument("--model", help="default: each model that ships weights")
    parser.add_argument("--weights", help="of --model, or of feater-open")
    parser.add_argument("--precision", default="auto")
    args = parser.parse_args()

    names = [args.model or "feater-open"]
    if not (args.model or args.weights):
        names = [model.name for model in zoo.list_models() if model.weights]
    metric = KeypointAP(args.labels)
    for name in names:
        inferencer = Inferencer(name, args.weights, precision=args.precision)
        if tuple(inferencer.keypoint_names) != COCO_NAMES:
            raise InputError(f"{name}: expected a model of COCO's 17 keypoints.")
        (score,) = metric(results_of(inferencer, metric, args.photos, args.detect))
        print(f"{name}: AP {score:.1f}")


if __name__ == "__main__":
    with exit_on_input_error():
        main()
