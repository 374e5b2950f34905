"""Warnings that the pinned upstream packages raise about themselves, which no user can act on."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_WARNED = (
    "Setting (OMP|MKL)_NUM_THREADS",
    "`broadcast_buffers` is deprecated",
    # For 1x1 kernels, whose strides along an axis of length 1 mean nothing.
    r"(?s)Grad strides do not match.*, 1, 1\], strides",
    "Multi-processing start method `fork` is different",  # from Python's default
    "pkg_resources is deprecated",
    "`torch.cuda.amp.autocast",
    "torch.meshgrid: in an upcoming release",
    # MMPose looks for its own keypoint definitions in the working directory first.
    'The metainfo config file "configs/_base_/datasets/',
)
_LOGGED = (
    "is skipped since its requires_grad=False",
    '"FileClient" will be deprecated',
    '"HardDiskBackend" is the alias',
)


@contextmanager
def silenced() -> Iterator[None]:
    """Ignore each of ``_WARNED``, and then leave the process's filters as they were.

    ``warnings.catch_warnings`` would also undo the filters that imports add in the meantime.
    """
    before = list(warnings.filters)
    for text in _WARNED:
        warnings.filterwarnings("ignore", text)
    added = [entry for entry in warnings.filters if entry not in before]
    try:
        yield
    finally:
        warnings.filters[:] = [entry for entry in warnings.filters if entry not in added]  # type: ignore[index]


def install_for_logs() -> None:
    """The same in MMEngine's loggers, which each run makes anew."""
    from mmengine import MMLogger

    def wanted(logger: logging.Logger, record: logging.LogRecord) -> object:
        is_noise = any(text in str(record.msg) for text in _LOGGED)
        return not is_noise and logging.Logger.filter(logger, record)

    MMLogger.filter = wanted
