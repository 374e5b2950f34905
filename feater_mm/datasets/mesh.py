"""A dataset over any annotation file with 3D labels."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.dataset import Compose
from mmpose.datasets.datasets.utils import parse_pose_metainfo
from mmpose.registry import DATASETS
from scipy.spatial.transform import Rotation
from torch.utils.data import Dataset

from feater_mm.body import Bodies
from feater_mm.datasets.completion import derive_pixels, derive_points
from feater_mm.datasets.metainfo import POINTS_METAINFO
from feater_mm.datasets.readers import read_table
from feater_mm.datasets.table import labelled
from feater_mm.datasets.visibility import visibility_of_rendered
from feater_mm.errors import InputError
from feater_mm.geometry.skeleton import MIRROR, NUM_LIFTED_POINTS, NUM_POINTS, NUM_ROTATIONS

_IMAGES_CHECKED_AT_START = 50


@DATASETS.register_module()
class MeshDataset(Dataset):
    """Samples in one schema, whatever the file's format.

    Args:
        ann_file: The annotation file, or 3DPW's folder of sequences, below ``data_root``.
        data_prefix: ``dict(img=...)``, the image folder below ``data_root``.
        body: SMPL's file or folder. It is opened only if labels have to be derived.
        derive: Derive missing joints, leaves and twists from the body's parameters. Training
            only: the metric reads what is stored.
        benchmark: ``"h36m"``, ``"3dpw"`` or ``"3dhp"`` selects that benchmark's rules in
            ``MeshMetric``. Any name labels the dataset's scores.
        indices: Keep the first so many samples, the last if negative, or those listed.
    """

    METAINFO = POINTS_METAINFO

    def __init__(
        self,
        ann_file: str,
        data_root: str = "",
        data_prefix: dict[str, str] | None = None,
        pipeline: Sequence[Any] = (),
        body: str = "data/smpl",
        derive: bool = True,
        benchmark: str = "mesh",
        indices: int | Sequence[int] | None = None,
        test_mode: bool = False,
    ) -> None:
        self.ann_file = Path(data_root, ann_file)
        self.image_root = Path(data_root, (data_prefix or {}).get("img", ""))
        self.metainfo = parse_pose_metainfo(self.METAINFO)
        self.pipeline, self.benchmark = Compose(pipeline), benchmark
        self.bodies = Bodies(body)
        self.table = read_table(self.ann_file, self.bodies)
        self.rows = np.arange(len(self.table))
        if isinstance(indices, int):
            self.rows = self.rows[indices:] if indices < 0 else self.rows[:indices]
        elif indices is not None:
            self.rows = self.rows[list(indices)]

        table = self.table
        complete = all(
            labels is not None and labels[:, :NUM_LIFTED_POINTS, -1].all()
            for labels in (table.points_cam, table.twists)
        )
        self.derive = derive and not test_mode and table.pose is not None and not complete
        if self.derive:  # Before the workers start: they share the bodies, and errors show at once.
            genders = np.array([b"neutral"])
            if table.gender is not None and table.gendered_betas:
                genders = np.unique(table.gender)
            for gender in genders:
                self.bodies(gender.decode())
        stride = len(self.rows) // _IMAGES_CHECKED_AT_START + 1
        for row in self.rows[::stride]:
            self._image(row)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Any:
        return self.pipeline(self.get_data_info(index))

    def label_counts(self) -> dict[str, int]:
        """How many samples will carry each kind of label."""
        table = self.table

        def has(column: np.ndarray | None) -> np.ndarray:
            return np.zeros(len(table), bool) if column is None else np.any(column[..., -1], 1)

        derived = table.with_body() & self.derive
        in_3d = derived
        if table.points_cam is not None:
            in_3d = derived | (table.points_cam[..., 3].sum(1) > 1)
        in_2d = has(table.points_img) | (in_3d & (table.intrinsics is not None))
        kinds = {
            "2D": in_2d,
            "3D": in_3d,
            "body": table.with_body(),
            "twist": derived | has(table.twists),
        }
        return {kind: int(flags[self.rows].sum()) for kind, flags in kinds.items()}

    def get_data_info(self, index: int) -> dict[str, Any]:
        """One sample before the pipeline. ``raw_ann_info`` carries the metric's truth."""
        row = int(self.rows[index])
        stored = {name: column[row] for name, column in self.table.columns().items()}
        points = stored.get("points_cam", np.zeros((NUM_POINTS, 4), np.float32))
        pixels = stored.get("points_img", np.zeros((NUM_POINTS, 3), np.float32)).copy()
        twists = stored.get("twists", np.zeros((NUM_ROTATIONS - 1, 3), np.float32))
        gender = stored.get("gender", b"neutral").decode()
        truth = {
            "source": f"{self.ann_file}: sample {row}",
            "benchmark": self.benchmark,
            "action": stored.get("action", b"").decode(),
            "gender": gender,
            "body_kind": self.table.body_kind,
            "points_cam": points,
            "h36m_joints": stored.get("h36m_joints"),
        }
        info: dict[str, Any] = {}
        if stored.get("has_body", "pose" in stored):
            rotations = Rotation.from_rotvec(stored["pose"]).as_matrix().astype(np.float32)
            truth |= {"rotations": rotations, "betas": stored["betas"]}
            info |= {"rotations": rotations[None], "betas": stored["betas"][None]}
            if self.derive:
                body = self.bodies(gender if self.table.gendered_betas else "neutral")
                points = derive_points(
                    points, self.table.body_joints, body, rotations, stored["betas"]
                )
                if not self.table.body_joints:  # Another skeleton's pelvis is elsewhere.
                    pixels[0] = 0
                implied = body.twists(*(torch.tensor(info[key]) for key in ("rotations", "betas")))
                twists = np.where(twists[:, 2:] > 0, twists, labelled(implied[0].numpy()))
        if "visible" in stored:
            info["visibility"] = visibility_of_rendered(stored["visible"])[None]
        if "intrinsics" in stored:
            info["intrinsics"] = stored["intrinsics"][None]
        pixels = derive_pixels(pixels, points, stored.get("intrinsics"))
        for name, labels in (("keypoints", pixels), ("points_cam", points), ("twists", twists)):
            info |= {
                name: labels[None, :, :-1].copy(),
                f"{name}_visible": labels[None, :, -1].copy(),
            }
        return {
            **info,
            "id": row,
            "img_path": str(self._image(row)),
            "bbox": stored["bbox"][None].copy(),
            "bbox_score": np.ones(1, np.float32),
            "flip_indices": MIRROR,
            "raw_ann_info": truth,
        }

    def _image(self, row: int) -> Path:
        path = self.image_root / self.table.image[row].decode()
        if not path.is_file():
            raise InputError(
                f"{self.ann_file}: the image of sample {row} is missing: {path}. The dataset's "
                "data_root and data_prefix say where images are."
            )
        return path
