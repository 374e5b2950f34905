"""Build an OpenMMLab model only when it is needed, since importing one takes seconds."""

from pkgutil import resolve_name
from typing import Any

import torch

from feater_mm.compat import noise
from feater_mm.utils.startup import importing


@torch.inference_mode(False)
def build(name: str, *arguments: object) -> Any:
    """An instance of the class ``module:Class`` of this folder."""
    with importing(), noise.silenced():
        kind = resolve_name(f"{__package__}.{name}")
    return kind(*arguments)
