"""Turn the authors' checkpoint into weights of ``feater-released``."""

import re
import sys
from pathlib import Path

import torch

from feater_mm import zoo
from feater_mm.benchmark.complexity import build_without_smpl
from feater_mm.body import BodyKind
from feater_mm.errors import InputError
from feater_mm.inference.loading import read_config
from feater_mm.weights.files import read_checkpoint, state_dict_of, write_weights
from feater_mm.weights.fit import load_strictly
from feater_mm.weights.released import WHERE_RELEASED, from_released

_ADVICE = f"Expected the authors' feater_demo.pth, {WHERE_RELEASED}."
_BODY_KIND = "head.mesh.body_kind"
_BLOCK = re.compile(r"(neck|head\.reconstruction\.blocks)\.blocks\.\d+\.proj\.")


def convert(source: Path, out: Path) -> None:
    """Rename the network's tensors and leave out the licensed body's. Needs no SMPL file."""
    if out.exists() and source.exists() and out.samefile(source):
        raise InputError(f"{out}: is the file to convert. Choose another name for --out.")
    if not source.is_file():
        raise InputError(f"{source}: no such file. {_ADVICE}")
    theirs = state_dict_of(read_checkpoint(source))
    if _BODY_KIND in theirs:
        raise InputError(f"{source}: needs no conversion. Pass it as --weights.")
    model = build_without_smpl(read_config(zoo.find_model("feater-released").config))
    state = from_released(theirs, model) | {_BODY_KIND: model.head.mesh.body_kind}
    unused = load_strictly(model, state, f"{source}: {_ADVICE}", allow_unexpected=True)
    # The authors' scripts ignore spare keys too. But without its last blocks, a network is wrong.
    if deeper := next(filter(_BLOCK.match, unused), None):
        raise InputError(f"{source}: has more blocks than the config ({deeper}). {_ADVICE}")
    write_weights(out, model.state_dict() | {_BODY_KIND: torch.tensor(int(BodyKind.SMPL))})
    if unused:
        print(
            f"{source}: left out what the network does not use: {', '.join(unused)}",
            file=sys.stderr,
        )
