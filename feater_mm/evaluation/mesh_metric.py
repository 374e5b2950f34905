"""MPJPE, PA-MPJPE, MPVE, 3D PCK and AUC, under the protocols that papers use."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log
from mmpose.evaluation.functional.mesh_eval import compute_similarity_transform
from mmpose.registry import METRICS

from feater_mm.body import Bodies, Body
from feater_mm.errors import InputError
from feater_mm.geometry.skeleton import LIMB_NAMES, POINT, point_of_keypoint
from feater_mm.utils.atomic import atomic_write

_J14 = [6, 5, 4, 1, 2, 3, 16, 15, 14, 11, 12, 13, 8, 10]
_J17 = list(range(17))
_H36M_LIMBS = [11, 14, 12, 15, 13, 16, 1, 4, 2, 5, 3, 6]  # in the order of LIMB_NAMES
_LIMBS = list(range(len(LIMB_NAMES)))
_HIPS = [LIMB_NAMES.index(name) for name in ("left_hip", "right_hip")]
_THRESHOLDS_MM = np.linspace(0, 150, 31)


class Rules(NamedTuple):
    """Which joints are scored, which the alignment is fitted on, and which enter PCK and AUC."""

    scored: list[int]
    fitted: list[int]
    counted: list[int]


def rules_of(protocol: str, benchmark: str) -> Rules:
    """The joints of a protocol on a benchmark: Human3.6M's, or for ``limbs`` the twelve."""
    if protocol == "limbs":
        return Rules(_LIMBS, _LIMBS, _LIMBS)
    if benchmark == "3dhp":
        return Rules(_J17, _J17, _J14)
    return Rules(_J14, _J17 if (protocol, benchmark) == ("hybrik", "h36m") else _J14, _J14)


@METRICS.register_module()
class MeshMetric(BaseMetric):
    """Scores samples of ``MeshDataset``, per benchmark and per action, in millimetres and percent.

    Args:
        protocol: ``"hybrik"`` (FeatER's own), ``"spin"``, or ``"limbs"`` for any body.
            ``docs/evaluation.md`` compares them.
        body: The body that the model uses. Gendered models are looked for beside it.
        out_file: An ``.npz`` for each sample's predictions and errors.
    """

    def __init__(
        self, protocol: str, body: str = "data/smpl", out_file: str | None = None, **kwargs: Any
    ) -> None:
        if protocol not in ("hybrik", "spin", "limbs"):
            raise InputError(f"Unknown protocol {protocol!r}. Choose hybrik, spin or limbs.")
        super().__init__(**{"prefix": protocol, **kwargs})
        self.protocol, self.out_file, self.bodies = protocol, out_file, Bodies(body)
        self.regressor = (
            None if protocol == "limbs" else self.bodies().h36m_regressor().double().numpy()
        )

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            predicted, truth = sample["pred_instances"], sample["raw_ann_info"]
            joints, vertices = self._centred(predicted["vertices"][0], predicted["points_cam"][0])
            true_joints, true_vertices, true_body = self._truth(truth)
            rules = rules_of(self.protocol, truth["benchmark"])
            aligned = joints.copy()
            aligned[rules.fitted] = _procrustes(joints[rules.fitted], true_joints[rules.fitted])
            result = {
                "image": sample["img_path"],
                "benchmark": truth["benchmark"],
                "action": truth["action"],
                "errors_mm": _distances_mm(joints, true_joints),
                "aligned_errors_mm": _distances_mm(aligned, true_joints),
                "vertex_error_mm": np.nan
                if true_vertices is None
                else _distances_mm(vertices, true_vertices).mean(),
                "shape_error_mm": np.nan
                if true_vertices is None
                else shape_error_mm(
                    self.bodies(), predicted["betas"][0], truth["betas"], true_body
                ),
            }
            # Joints outside the fit were not moved, and so have no aligned error.
            result["aligned_errors_mm"][np.setdiff1d(range(len(joints)), rules.fitted)] = np.nan
            if self.out_file:
                result |= {"joints": joints, "true_joints": true_joints}
                result |= {key: predicted[key][0] for key in ("rotations", "betas")}
            self.results.append(result)

    def _centred(self, vertices: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A mesh's evaluation joints and its vertices, both about those joints' root."""
        if self.regressor is None:
            joints = points[[POINT[name] for name in LIMB_NAMES]].astype(float)
            root = joints[_HIPS].mean(0)
        else:
            joints = self.regressor @ vertices
            root = joints[0]
        return joints - root, vertices - root

    def _truth(self, truth: dict) -> tuple[np.ndarray, np.ndarray | None, Body]:
        """The true joints, the true vertices if there are any, and the body that gave those."""
        joints, vertices, body = self._stored_joints(truth), None, self.bodies()
        if "rotations" in truth and truth["body_kind"] == self.bodies().kind:
            gender, hybrik = truth["gender"], self.protocol == "hybrik"
            # SPIN takes 3DPW's joints from the gendered mesh, whatever else a file stores.
            if joints is None or (gender != "neutral" and not hybrik):
                body = self.bodies(gender)
                joints, vertices = self._centred(*_posed(body, truth))
            if vertices is None or hybrik:
                body = self.bodies()
                _, vertices = self._centred(*_posed(body, truth))
        if joints is None:
            raise InputError(f"{truth['source']} has no 3D truth for the protocol {self.protocol}.")
        return joints, vertices, body

    def _stored_joints(self, truth: dict) -> np.ndarray | None:
        stored = truth["h36m_joints"]
        if self.protocol == "limbs":
            points = truth["points_cam"][[point_of_keypoint(name) for name in LIMB_NAMES]]
            limbs = (points if stored is None else stored[_H36M_LIMBS]).astype(float)
            return limbs[:, :3] - limbs[_HIPS, :3].mean(0) if limbs[:, 3].all() else None
        rules = rules_of(self.protocol, truth["benchmark"])
        if stored is None or not stored[[0, *rules.fitted], 3].all():
            return None
        return stored[:, :3].astype(float) - stored[0, :3]

    def compute_metrics(self, results: list[dict]) -> dict[str, float]:
        columns: dict[str, Any] = {
            key: np.array([row[key] for row in results]) for key in results[0]
        }
        if self.out_file:
            with atomic_write(Path(self.out_file)) as file:
                np.savez(file, protocol=self.protocol, **columns)
        metrics: dict[str, float] = {}
        for benchmark in dict.fromkeys(columns["benchmark"]):
            rules, own = rules_of(self.protocol, benchmark), columns["benchmark"] == benchmark
            actions = sorted(set(columns["action"][own]) - {""})
            rows = {
                action: _scores(columns, own & (columns["action"] == action), rules)
                for action in actions
            }
            overall = _scores(columns, own, rules)
            heading = (
                f"{benchmark}, protocol {self.protocol}: {own.sum()} samples, {len(rules.scored)} "
                f"joints scored, alignment fitted on {len(rules.fitted)}"
            )
            print_log(f"{heading}\n{_table({**rows, 'all': overall})}", "current")
            metrics |= {f"{benchmark}/{name}": value for name, value in overall.items()}
            metrics |= {f"{benchmark}/{action}/MPJPE": row["MPJPE"] for action, row in rows.items()}
        return metrics


def _posed(body: Body, truth: dict) -> tuple[np.ndarray, np.ndarray]:
    vertices, points = body(*(torch.tensor(truth[key])[None] for key in ("rotations", "betas")))
    return vertices[0].numpy(), points[0].numpy()


def shape_error_mm(
    body: Body, betas: np.ndarray, true_betas: np.ndarray, true_body: Body | None = None
) -> float:
    """The vertex error in the T-pose, after correcting the size, which one photo does not show."""
    pairs = (body, betas), (true_body or body, true_betas)
    shapes = np.array([own.template.numpy() + own.shapedirs.numpy() @ b for own, b in pairs])
    predicted, true = shapes - shapes.mean(1, keepdims=True)
    return _distances_mm(predicted * true.std() / predicted.std(), true).mean()


def _procrustes(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    # A diverged model should score NaN rather than end the run in the SVD.
    return compute_similarity_transform(source, target) if np.isfinite(source).all() else source


def _distances_mm(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return 1000 * np.linalg.norm(a - b, axis=-1)


def _scores(columns: dict[str, np.ndarray], chosen: np.ndarray, rules: Rules) -> dict[str, float]:
    """Means over samples and joints, never over batches, ranks or actions."""
    scores = {}
    for prefix, key in (("", "errors_mm"), ("PA-", "aligned_errors_mm")):
        errors = columns[key][chosen]
        within = [100 * (errors[:, rules.counted] < limit).mean() for limit in _THRESHOLDS_MM]
        scores[f"{prefix}MPJPE"] = errors[:, rules.scored].mean()
        scores |= {f"{prefix}PCK": within[-1], f"{prefix}AUC": np.mean(within)}
    for name, key in (("MPVE", "vertex_error_mm"), ("PVE-T-SC", "shape_error_mm")):
        if not np.isnan(columns[key][chosen]).all():
            scores[name] = np.nanmean(columns[key][chosen])
    return {name: float(value) for name, value in scores.items()}


def _table(rows: dict[str, dict[str, float]]) -> str:
    names = list(rows["all"])
    lines = [f"{'':14}" + "".join(f"{name:>10}" for name in names)]
    for label, row in rows.items():
        lines.append(f"{label:14}" + "".join(f"{row.get(name, np.nan):10.1f}" for name in names))
    return "\n".join(lines)
