"""Give photos with 2D labels a model's 3D poses, so that they can teach depth too."""

import argparse
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm
from xtcocotools.coco import COCO

from feater_mm import Inferencer
from feater_mm.datasets.pseudo_labels import COLUMNS, agrees
from feater_mm.errors import InputError, exit_on_input_error
from feater_mm.utils.atomic import atomic_write

TELEPHOTO = 1e6  # A focal length at which every crop's axes are the camera's.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path, help="in COCO's format, with its 17 keypoints")
    parser.add_argument("photos", type=Path, help="their folder")
    parser.add_argument("--out", type=Path, default="data/pseudo_labels", help="a folder")
    parser.add_argument("--model", default="feater-open")
    parser.add_argument("--weights")
    args = parser.parse_args()

    teacher = Inferencer(args.model, args.weights, focal=TELEPHOTO, flip_test=True)
    if teacher.body is None:
        raise InputError(f"{args.model} is a 2D model. The teacher must give a mesh.")
    truth, rows = COCO(str(args.labels)), []
    for image_id, labelled in tqdm(truth.imgToAnns.items(), disable=None):
        labelled = [label for label in labelled if any(label["keypoints"][2::3])]
        boxes = [[x, y, x + w, y + h] for x, y, w, h in (label["bbox"] for label in labelled)]
        people = teacher(args.photos / truth.imgs[image_id]["file_name"], boxes)
        rows += [
            (label["id"], person.rotations, person.betas, person.points_img, person.point_scores)
            for label, person in zip(labelled, people, strict=True)
            if agrees(person, np.reshape(label["keypoints"], (-1, 3)))
        ]
    if not rows:
        raise InputError(f"{args.labels}: the teacher agrees with nobody's labels.")
    ids, rotations, betas, points_img, scores = map(np.array, zip(*rows, strict=True))
    pose = torch.from_numpy(rotations), torch.from_numpy(betas)
    points_cam, twists = teacher.body.pose_points(*pose), teacher.body.twists(*pose)
    columns = rotations, betas, twists.numpy(), points_cam.numpy(), points_img, scores
    out = args.out / f"{args.labels.stem}.npz"
    args.out.mkdir(parents=True, exist_ok=True)
    with atomic_write(out) as file:
        np.savez(file, id=ids, **dict(zip(COLUMNS, columns, strict=True)))
    print(f"Wrote {len(ids)} of {len(truth.anns)} people to {out}")


if __name__ == "__main__":
    with exit_on_input_error():
        main()
