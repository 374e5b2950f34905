"""The annotations that ``tools/make_synthetic.py`` writes."""

from typing import Any

from scipy.spatial.transform import Rotation

from feater_mm.body import BodyKind
from feater_mm.datasets.table import Table, as_points, labelled, text

_NEWEST_FORMAT = 2


def read(fields: dict[str, Any]) -> Table:
    """Every point and parameter is labelled. Format 1 has neither heels nor visibility."""
    if fields["format_version"] > _NEWEST_FORMAT:
        raise ValueError("it was written by a newer feater_mm")
    pose = Rotation.from_matrix(fields["rotations"].reshape(-1, 3, 3)).as_rotvec()
    points = labelled(fields["points_cam"])
    return Table(
        image=text(fields["image"]),
        bbox=fields["bbox"],
        points_cam=as_points(points, tuple(range(points.shape[1]))),
        visible=fields["visible"] > 0 if "visible" in fields else None,
        intrinsics=fields["intrinsics"],
        pose=pose.reshape(-1, 24, 3).astype("float32"),
        betas=fields["betas"],
        twists=labelled(fields["twists"]),
        body_kind=BodyKind[fields["body_kind"]],
        body_joints=True,
    )
