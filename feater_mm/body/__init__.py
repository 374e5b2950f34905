"""Body models: the open body that ships here, and the user's SMPL, behind one interface."""

from feater_mm.body.files import BodyKind
from feater_mm.body.model import Bodies, Body, PosedBody

__all__ = ["Bodies", "Body", "BodyKind", "PosedBody"]
