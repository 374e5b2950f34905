"""Turn the public downloads of Leeds Sports Pose into the COCO-format files that configs read."""

import argparse
import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy.io import loadmat

from feater_mm.datasets.lsp import LSP_NAMES
from feater_mm.errors import InputError, exit_on_input_error

TRAIN_UNTIL, VAL_UNTIL = 600, 1000  # LSP's second thousand is its official test set: left alone.
EXTENDED_IDS = 10_000

Record = tuple[dict[str, Any], dict[str, Any]]


def records(folder: Path, out: Path, extended: bool) -> list[Record]:
    """Copy a download's images, and describe each one and its person."""
    if not (folder / "joints.mat").is_file():
        raise InputError(f"{folder}: expected an unpacked download, with joints.mat and images/.")
    joints = loadmat(folder / "joints.mat")["joints"]
    if joints.shape[:2] != ((14, 3) if extended else (3, 14)):
        raise InputError(
            f"{folder}: is not {'LSP-extended' if extended else 'LSP'}, by its joints."
        )
    people = joints.transpose(2, 0, 1) if extended else joints.T[:VAL_UNTIL]
    described = []
    for number, person in enumerate(people, 1):
        # The third value is 1 for labelled in one, and 1 for hidden, but labelled, in the other.
        flags = 2 * person[:, 2] if extended else 2 - person[:, 2]
        if int(np.count_nonzero(flags)) < 2:
            continue
        source = folder / "images" / (f"im{number:05}.jpg" if extended else f"im{number:04}.jpg")
        name = f"{'lspet' if extended else 'lsp'}_{number:05}.jpg"
        shutil.copyfile(source, out / "images" / name)
        with Image.open(source) as picture:
            width, height = picture.size
        low, size = person[flags > 0, :2].min(0), np.ptp(person[flags > 0, :2], axis=0)
        key = number + EXTENDED_IDS * extended
        keypoints = np.column_stack([person[:, :2], flags]) * (flags[:, None] > 0)
        annotation = {"id": key, "image_id": key, "category_id": 1, "iscrowd": 0}
        labels = {
            "keypoints": keypoints.ravel().tolist(),
            "num_keypoints": int(np.count_nonzero(flags)),
        }
        box = {"bbox": [*low.tolist(), *size.tolist()], "area": float(size.prod())}
        image = {"id": key, "file_name": name, "width": width, "height": height}
        described.append((image, {**annotation, **labels, **box}))
    return described


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lsp", type=Path, help="lsp_dataset.zip, unpacked")
    parser.add_argument("extended", type=Path, help="lspet_dataset.zip, unpacked")
    parser.add_argument("--out", type=Path, default="data/lsp")
    args = parser.parse_args()
    if (args.out / "train.json").exists():
        raise InputError(f"{args.out} already holds a dataset. Remove it or choose another --out.")

    (args.out / "images").mkdir(parents=True, exist_ok=True)
    own = records(args.lsp, args.out, extended=False)
    train = records(args.extended, args.out, extended=True) + own[:TRAIN_UNTIL]
    for split, chosen in (("val", own[TRAIN_UNTIL:]), ("train", train)):
        document = {
            "images": [image for image, _ in chosen],
            "annotations": [annotation for _, annotation in chosen],
            "categories": [{"id": 1, "name": "person", "keypoints": LSP_NAMES}],
        }
        (args.out / f"{split}.json").write_text(json.dumps(document))
        print(f"Wrote {len(chosen)} people to {args.out / split}.json")


if __name__ == "__main__":
    with exit_on_input_error():
        main()
