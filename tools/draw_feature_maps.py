"""Draw a person's feature maps before the neck's blocks (coarse) above those after (refined)."""

import argparse
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from torch import Tensor

from feater_mm import Inferencer
from feater_mm.errors import InputError, exit_on_input_error

TILE_HEIGHT, TILES_PER_ROW = 112, 16


def tile(values: Tensor) -> np.ndarray:
    """One map (H, W), stretched over the colour scale."""
    grey = (
        (255 * (values - values.min()) / (values.max() - values.min() + 1e-9)).byte().cpu().numpy()
    )
    size = TILE_HEIGHT * grey.shape[1] // grey.shape[0], TILE_HEIGHT
    return cv2.applyColorMap(cv2.resize(grey, size), cv2.COLORMAP_VIRIDIS)[..., ::-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", type=Path)
    parser.add_argument("--out", type=Path, default="work_dirs/feature_maps.jpg")
    parser.add_argument("--model", default="feater-open")
    parser.add_argument("--weights")
    parser.add_argument("--body")
    parser.add_argument("--box", nargs=4, type=float, help="x1 y1 x2 y2; default: the whole image")
    args = parser.parse_args()
    if args.out.resolve() == args.image.resolve():
        raise InputError(f"{args.out}: is the input. Choose another name for --out.")

    # Hooks run only in plain PyTorch.
    inferencer = Inferencer(
        args.model, args.weights, args.body, "torch", detector="none", precision="full"
    )
    if not inferencer.model.with_neck:
        raise InputError(f"{args.model} has no neck, and so no refined maps.")
    stages: list[Tensor] = []
    inferencer.model.neck.stem.register_forward_hook(lambda _, __, maps: stages.append(maps[0]))
    inferencer.model.neck.register_forward_hook(lambda _, __, feats: stages.append(feats[0][0]))
    inferencer(args.image, args.box and [args.box])

    pairs = [
        np.vstack([tile(coarse), tile(refined)]) for coarse, refined in zip(*stages, strict=True)
    ]
    pairs = [np.pad(pair, ((6, 6), (1, 1), (0, 0)), constant_values=255) for pair in pairs]
    pairs += [0 * pairs[0]] * (-len(pairs) % TILES_PER_ROW)
    rows = [
        np.hstack(pairs[start : start + TILES_PER_ROW])
        for start in range(0, len(pairs), TILES_PER_ROW)
    ]
    args.out.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.vstack(rows)).save(args.out)
    print(f"Wrote {args.out}")


if __name__ == "__main__":
    with exit_on_input_error():
        main()
