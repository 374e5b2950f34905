"""Warnings that the pinned upstream packages raise about themselves, which no user can act on."""

import logging
import warnings

_LOGGED = (
    "is skipped since its requires_grad=False",
    '"FileClient" will be deprecated',
    '"HardDiskBackend" is the alias',
)


def install() -> None:
    """Silence each by its text."""
    warnings.filterwarnings("ignore", "Setting (OMP|MKL)_NUM_THREADS", module="mmengine")
    warnings.filterwarnings("ignore", "`broadcast_buffers` is deprecated", module="mmengine")
    # For 1x1 kernels, whose strides along an axis of length 1 mean nothing.
    warnings.filterwarnings("ignore", r"(?s)Grad strides do not match.*, 1, 1\], strides")
    warnings.filterwarnings("ignore", "pkg_resources is deprecated", UserWarning)
    warnings.filterwarnings("ignore", "`torch.cuda.amp.autocast", FutureWarning, module="mmdet")
    warnings.filterwarnings("ignore", "torch.meshgrid: in an upcoming release", UserWarning)
    # MMPose looks for its own keypoint definitions in the working directory first.
    warnings.filterwarnings(
        "ignore", 'The metainfo config file "configs/_base_/datasets/', module="mmpose"
    )


def install_for_logs() -> None:
    """The same in MMEngine's loggers, which each run makes anew."""
    from mmengine import MMLogger

    def wanted(logger: logging.Logger, record: logging.LogRecord) -> object:
        stray = any(text in str(record.msg) for text in _LOGGED)
        return not stray and logging.Logger.filter(logger, record)

    MMLogger.filter = wanted
