"""Warnings that the pinned upstream packages raise about themselves, which no user can act on."""

import warnings


def install() -> None:
    """Silence each by its text."""
    warnings.filterwarnings("ignore", "pkg_resources is deprecated", UserWarning)
    warnings.filterwarnings("ignore", "`torch.cuda.amp.autocast", FutureWarning, module="mmdet")
    warnings.filterwarnings("ignore", "torch.meshgrid: in an upcoming release", UserWarning)
    # MMPose looks for its own keypoint definitions in the working directory first.
    warnings.filterwarnings(
        "ignore", 'The metainfo config file "configs/_base_/datasets/', module="mmpose"
    )
