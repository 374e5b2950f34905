"""The one schema that every reader gives: a few arrays with a row per sample.

Arrays, unlike lists of records, are shared between a loader's workers and not copied by them.
"""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from feater_mm.body import BodyKind
from feater_mm.crops import CROP_PADDING
from feater_mm.errors import InputError
from feater_mm.geometry.skeleton import NUM_BETAS, NUM_POINTS

# In metres. The range admits any pose, and no skeleton in another unit.
_SKELETON_SPAN = (0.1, 5.0)
_MAX_RADIANS = 30


@dataclass(frozen=True)
class Table:
    """N samples. Absent columns are ``None``; a last channel holds 1 where labelled, else 0."""

    image: np.ndarray  # (N,) UTF-8 paths below the image folder
    bbox: np.ndarray  # (N, 4) corners, such that CROP_PADDING gives the format's own crop
    points_img: np.ndarray | None = None  # (N, P, 3) pixels
    points_cam: np.ndarray | None = None  # (N, P, 4) metres; from the camera, given intrinsics
    visible: np.ndarray | None = None  # (N, P) whether nothing hides the point
    intrinsics: np.ndarray | None = None  # (N, 3, 3)
    pose: np.ndarray | None = None  # (N, 24, 3) axis-angle, the root in camera axes
    betas: np.ndarray | None = None  # (N, 10)
    has_body: np.ndarray | None = None  # (N,) whether pose and betas are labelled; by default, all
    twists: np.ndarray | None = None  # (N, 23, 3) cos, sin
    h36m_joints: np.ndarray | None = None  # (N, 17, 4) metres, left leg first: the metric's truth
    gender: np.ndarray | None = None  # (N,) "male", "female" or "neutral"
    action: np.ndarray | None = None  # (N,) names
    # What holds for the whole file:
    body_kind: BodyKind = BodyKind.SMPL
    body_joints: bool = False  # points_cam are the body's own joints, not another skeleton's
    gendered_betas: bool = True  # betas belong to the model of ``gender``, not to the neutral one

    def __len__(self) -> int:
        return len(self.image)

    def columns(self) -> dict[str, np.ndarray]:
        """The arrays that are present, by name."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    def select(self, rows: np.ndarray) -> Table:
        """The table of some rows, given by index or by mask."""
        return replace(self, **{name: column[rows] for name, column in self.columns().items()})

    def with_body(self) -> np.ndarray:
        """Whether each sample has pose and betas."""
        return np.full(len(self), self.pose is not None) if self.has_body is None else self.has_body

    def check(self, path: Path) -> None:
        """Refuse, by file and sample, labels that cannot be a person's."""

        def refuse(bad: np.ndarray, fault: str) -> None:
            if bad.any():
                row = int(bad.argmax())
                raise InputError(f"{path}: sample {row} ({self.image[row].decode()}) {fault}.")

        if not len(self):
            raise InputError(f"{path}: holds no usable sample.")
        for name, column in self.columns().items():
            if len(column) != len(self):
                raise InputError(
                    f"{path}: has {len(self)} images but {len(column)} rows of {name}."
                )
            if column.dtype.kind == "f":
                refuse(
                    ~np.isfinite(column).reshape(len(self), -1).all(1), f"has a non-finite {name}"
                )
        refuse(np.all(self.bbox[:, 2:] <= self.bbox[:, :2], 1), "has an empty box")
        for joints in (self.points_cam, self.h36m_joints):
            if joints is not None:
                span = _span(joints)
                off = (joints[..., 3].sum(1) > 5) & (
                    (span < _SKELETON_SPAN[0]) | (span > _SKELETON_SPAN[1])
                )
                size = f"is {span[off.argmax()]:.3g} m across"
                refuse(off, f"{size}: its 3D joints are not in this format's unit of length")
        if self.pose is not None:
            refuse(
                np.abs(self.pose).max((1, 2)) > _MAX_RADIANS, "has a pose in degrees, not radians"
            )


def _span(joints: np.ndarray) -> np.ndarray:
    position, labelled = joints[..., :3], joints[..., 3:] > 0
    high = position.max(1, where=labelled, initial=-np.inf)
    return (high - position.min(1, where=labelled, initial=np.inf)).max(1)


def labelled(values: np.ndarray, mask: np.ndarray | bool = True) -> np.ndarray:
    """Append the channel that says which entries are labelled, and zero the others."""
    flags = np.broadcast_to(mask, values.shape[:-1])[..., None]
    return np.concatenate([np.where(flags, values, 0), flags], -1, dtype=np.float32)


def from_confidence(values: np.ndarray) -> np.ndarray:
    """Turn a last channel of confidences into one of 0 and 1."""
    return labelled(values[..., :-1], values[..., -1] > 0)


def body_columns(pose: Any, betas: Any, has_smpl: Any = None) -> dict[str, Any]:
    """The columns ``pose``, ``betas`` and ``has_body``. Rows without a body may hold anything."""
    count = len(pose)
    has_body = np.ones(count, bool) if has_smpl is None else np.ravel(has_smpl) > 0
    pose, betas = (
        np.where(has_body[:, None], np.reshape(values, (len(values), -1)), 0).astype(np.float32)
        for values in (pose, betas)
    )
    return {"pose": pose.reshape(count, 24, 3), "betas": betas[:, :NUM_BETAS], "has_body": has_body}


def as_points(values: np.ndarray, points: tuple[int | None, ...]) -> np.ndarray:
    """Spread a source's joints (N, J, C) over ``POINT_NAMES``, by the point of each joint."""
    spread = np.zeros((len(values), NUM_POINTS, values.shape[2]), np.float32)
    for joint, point in enumerate(points):
        if point is not None:
            spread[:, point] = values[:, joint]
    return spread


def box_of_crop(centre: np.ndarray, side: np.ndarray) -> np.ndarray:
    """The ``bbox`` (N, 4) that leads to square crops of a given centre (N, 2) and side (N,)."""
    half = side[:, None] / CROP_PADDING / 2
    return np.hstack([centre - half, centre + half]).astype(np.float32)


def text(values: object) -> np.ndarray:
    """Strings or Python 2's byte strings, as UTF-8: a quarter of the memory of NumPy's unicode."""
    flat = np.asarray(values).ravel().tolist()
    return np.array(
        [value if isinstance(value, bytes) else str(value).encode() for value in flat], bytes
    )


def genders(values: object) -> np.ndarray:
    """The ``gender`` column, from words or initials."""
    initials = np.char.lower(text(values).astype("S1"))
    return np.select([initials == b"m", initials == b"f"], [b"male", b"female"], b"neutral")
