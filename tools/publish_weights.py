"""Reduce training checkpoints to their mean weights, with matrices in float16."""

import argparse
from pathlib import Path

from torch import Tensor

from feater_mm.errors import InputError, exit_on_input_error
from feater_mm.weights.files import read_checkpoint, state_dict_of, write_weights


def averaged(paths: list[Path]) -> dict[str, Tensor]:
    """The mean of checkpoints of one run. It scores as if the learning rate had been lowered."""
    mean = state_dict_of(read_checkpoint(paths[0]))
    for count, path in enumerate(paths[1:], 2):
        state = state_dict_of(read_checkpoint(path))
        if {k: v.shape for k, v in state.items()} != {k: v.shape for k, v in mean.items()}:
            raise InputError(f"{path}: is not of the same model as {paths[0]}.")
        for key, value in state.items():
            if value.is_floating_point():
                mean[key] = mean[key].float().lerp(value.float(), 1 / count)
    return mean


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoints", type=Path, nargs="+")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    # A forgotten OUT would otherwise make the last checkpoint the file to replace.
    if args.out.resolve() in map(Path.resolve, args.checkpoints) or (
        args.out.is_file() and "feater_format" not in read_checkpoint(args.out).get("meta", {})
    ):
        raise InputError(f"{args.out}: is a checkpoint itself. Choose another name.")
    # Vectors are small, and hold the scales that float16 would round to zero.
    state = {k: v.half() if v.ndim > 1 else v for k, v in averaged(args.checkpoints).items()}
    write_weights(args.out, state)
    print(f"Wrote {args.out} ({args.out.stat().st_size / 1e6:.1f} MB)")


if __name__ == "__main__":
    with exit_on_input_error():
        main()
