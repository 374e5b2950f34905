"""Reduce a training checkpoint to its weights, with matrices in float16: a sixth of the size."""

import argparse
from pathlib import Path

from feater_mm.errors import InputError, exit_on_input_error
from feater_mm.weights.files import read_checkpoint, state_dict_of, write_weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    if args.out.resolve() == args.checkpoint.resolve():
        raise InputError(f"{args.out}: is the checkpoint itself. Choose another name.")
    state = state_dict_of(read_checkpoint(args.checkpoint))
    # Vectors are small, and hold the scales that float16 would round to zero.
    write_weights(
        args.out, {key: value.half() if value.ndim > 1 else value for key, value in state.items()}
    )
    print(f"Wrote {args.out} ({args.out.stat().st_size / 1e6:.1f} MB)")


if __name__ == "__main__":
    with exit_on_input_error():
        main()
