"""A user's own keypoints, in COCO's file format."""

import re
from typing import Any

from mmpose.datasets.datasets.base import BaseCocoStyleDataset
from mmpose.datasets.datasets.utils import parse_pose_metainfo
from mmpose.registry import DATASETS

from feater_mm.datasets.metainfo import metainfo_of
from feater_mm.errors import InputError
from feater_mm.geometry.skeleton import COCO_NAMES, point_of_keypoint
from feater_mm.weights.meta import COCO_METAINFO


@DATASETS.register_module()
class CocoFormatDataset(BaseCocoStyleDataset):
    """For mesh models. The file's ``categories`` name the keypoints, which are else COCO's 17.

    ``CocoDataset`` would take any 17 keypoints for COCO's, in COCO's order.
    """

    METAINFO = COCO_METAINFO

    def load_data_list(self) -> list[dict[str, Any]]:
        try:
            people = super().load_data_list()
        except (KeyError, ValueError, TypeError) as error:
            raise InputError(f"{self.ann_file}: not in COCO's format ({error!r}).") from error
        if not people:
            raise InputError(f"{self.ann_file}: holds no labelled person.")
        names = self._keypoint_names()
        if all(point_of_keypoint(name) is None for name in names):
            raise InputError(
                f"{self.ann_file}: none of its keypoints ({', '.join(names)}) is a point of the "
                "body. Name them in its 'categories' as COCO does, such as left_shoulder."
            )
        if other := next((p for p in people if p["keypoints"].shape[1] != len(names)), None):
            raise InputError(
                f"{self.ann_file}: annotation {other['id']} has {other['keypoints'].shape[1]} "
                f"keypoints, not {len(names)}. Its 'categories' must list their names."
            )
        if names != COCO_NAMES:
            self._metainfo.update(parse_pose_metainfo(metainfo_of("coco_format", names)))
        return people

    def _keypoint_names(self) -> tuple[str, ...]:
        listed = {
            tuple(re.sub(r"[ -]|(?<=[a-z])(?=[A-Z])", "_", str(name)).lower() for name in names)
            for category in self._metainfo.get("CLASSES", ())
            if (names := category.get("keypoints"))
        }
        if len(listed) > 1:
            raise InputError(f"{self.ann_file}: its categories have different keypoints.")
        return listed.pop() if listed else COCO_NAMES
