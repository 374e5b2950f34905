"""Warnings that the pinned upstream packages raise about themselves, which no user can act on."""

import warnings


def install() -> None:
    """Silence each by its text and by the package that raises it."""
    warnings.filterwarnings("ignore", "pkg_resources is deprecated", UserWarning)
    # MMPose looks for its own keypoint definitions in the working directory first.
    warnings.filterwarnings(
        "ignore", 'The metainfo config file "configs/_base_/datasets/', module="mmpose"
    )
