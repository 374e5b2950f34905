"""The files that a clip is saved as. Importing this module is cheap; a writer's own is not."""

from typing import NamedTuple


class Kind(NamedTuple):
    """One kind of output. Every file that it writes must carry ``clip.source`` near either end,
    or else be added through a ``ResultFolder``."""

    module: str  # in this package, with a function ``write`` that is a ``Writer``
    suffixes: tuple[str, ...] = ()  # of ``<stem>.<suffix>``
    numbered: str | None = None  # a regular expression for its files in the folder ``<stem>``
    needs_mesh: bool = False


KINDS = {  # Written in this order: the quick ones first, in case the run is cut short.
    "json": Kind("json_file", ("json",)),
    "csv": Kind("csv_file", ("csv", "strides.csv"), needs_mesh=True),
    "trc": Kind("trc", numbered=r"track_\d+\.trc", needs_mesh=True),
    "glb": Kind("glb", ("glb",), needs_mesh=True),
    "bvh": Kind("bvh", numbered=r"track_\d+\.bvh", needs_mesh=True),
    "plot": Kind("plot", numbered=r"track_\d+\.png", needs_mesh=True),
    "npz": Kind("npz", ("npz",)),
    "obj": Kind("obj", ("obj",), r"frame_\d{6,}\.obj", needs_mesh=True),
    "overlay": Kind("overlay", ("jpg", "mp4"), r"view_.+\.mp4"),
}
