"""Render synthetic people with exact 2D, 3D, twist and mesh labels."""

import argparse
import os
from pathlib import Path

from feater_mm.body import Body
from feater_mm.errors import exit_on_input_error
from feater_mm.synthetic.mocap import load_motions
from feater_mm.synthetic.photos import Photos
from feater_mm.synthetic.poses import PoseSampler
from feater_mm.synthetic.scene import SceneRenderer
from feater_mm.synthetic.writer import write_dataset

FIRST_AS_CAPTURED_SEED, FIRST_HELD_OUT_SEED = 5 * 10**8, 10**9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the new dataset's folder")
    parser.add_argument("--count", type=int, required=True)
    parser.add_argument("--skip", type=int, default=0, help="start after so many people")
    parser.add_argument("--mocap", type=Path, default="data/cmu_mocap")
    parser.add_argument("--backgrounds", type=Path, default="data/backgrounds")
    parser.add_argument("--body", default="open", help="'open', an SMPL file or its folder")
    parser.add_argument(
        "--held-out", action="store_true", help="for validation: other subjects, poses as captured"
    )
    parser.add_argument("--as-captured", action="store_true", help="invent no poses")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    args = parser.parse_args()
    if args.count < 1 or not 0 <= args.skip < FIRST_AS_CAPTURED_SEED - args.count:
        parser.error("--count must be at least 1, and --skip from 0 to 500 million")

    body = Body(args.body)
    motions = load_motions(args.mocap, body.point_template, args.held_out)
    poses = PoseSampler(motions, body, widen=not (args.held_out or args.as_captured))
    renderer = SceneRenderer(body, poses, Photos(args.backgrounds))
    first = FIRST_HELD_OUT_SEED if args.held_out else FIRST_AS_CAPTURED_SEED * args.as_captured
    first += args.skip
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # The workers fill the cores already.
    write_dataset(renderer, args.out, range(first, first + args.count), args.workers)
    print(f"Wrote {args.count} people to {args.out}")


if __name__ == "__main__":
    with exit_on_input_error():
        main()
