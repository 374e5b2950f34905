"""Reading and writing pictures, video files and webcams."""

from collections.abc import Collection
from pathlib import Path

PICTURE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff", ".gif", ".ppm"),
    *(".avif", ".heic", ".heif"),
)
VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".mpg", ".mpeg"),
    *(".mts", ".m2ts", ".ts", ".wmv", ".flv", ".ogv", ".mxf", ".h264", ".y4m"),
)


def files_in(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """A folder's files of these kinds, by name, without the hidden ones."""
    named = (path for path in sorted(folder.glob("[!.]*")) if path.suffix.lower() in suffixes)
    return [path for path in named if not path.is_dir()]
