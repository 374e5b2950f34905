"""Draw training samples as the network gets them: 2D labels, 3D joints, mesh, and a side view."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine import DictAction, init_default_scope
from mmpose.registry import DATASETS
from PIL import Image

from feater_mm import zoo
from feater_mm.body import Body
from feater_mm.datasets.mixed import upgraded
from feater_mm.engine.sampler import MixtureSampler, load_draws
from feater_mm.errors import exit_on_input_error
from feater_mm.geometry.camera import RELEASED_FOCAL, fit_crop_camera, project
from feater_mm.geometry.skeleton import ANCHORS, POINT
from feater_mm.inference.loading import read_config
from feater_mm.models.heads.mesh_head import is_mesh_model
from feater_mm.render.overlay import draw_meshes, draw_skeletons

LINKS = [*enumerate(ANCHORS)][1:] + [
    (POINT[f"{side}_photo_hip"], POINT[f"{side}_{part}"])
    for side in ("left", "right")
    for part in ("knee", "shoulder")
]
QUARTER_TURN = torch.tensor([[0, 0, 1.0], [0, 1, 0], [-1, 0, 0]])


def camera_of(labels: Any, size: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
    """The crop's intrinsics and the pelvis's position: the true ones, or else a fit."""
    if "intrinsics_crop" in labels and labels.pelvis_cam.any():
        return labels.intrinsics_crop[0], labels.pelvis_cam[0]
    weights = labels.uvd_weights[..., 0] * labels.points_weights
    scale, x, y = fit_crop_camera(labels.points_cam, labels.uvd[..., :2], weights, RELEASED_FOCAL)[
        0
    ].tolist()
    if not weights.any():
        scale, x, y = 0.45, 0, 0
    (fx, fy), (cx, cy) = RELEASED_FOCAL * size, size / 2
    return torch.tensor([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]).float(), torch.tensor(
        [x, y, RELEASED_FOCAL / scale]
    )


def panels(sample: dict, body: Body | None) -> np.ndarray:
    """One row of pictures. A panel without labels shows the bare crop."""
    crop = np.ascontiguousarray(sample["inputs"].permute(1, 2, 0).numpy()[..., ::-1])
    size, labels = np.array(crop.shape[1::-1]), sample["data_samples"].gt_instance_labels
    if body is None:
        heat = sample["data_samples"].gt_fields.heatmaps.amax(0).numpy()
        heat = np.asarray(Image.fromarray(heat).resize(size.tolist()))[..., None].clip(0, 1)
        return np.hstack([crop, (crop * (1 - heat) + heat * (255, 80, 60)).astype(np.uint8)])

    pixels = (labels.uvd[..., :2].numpy() + 0.5) * size
    row = [
        draw_skeletons(crop, pixels, labels.uvd_weights[..., 0].numpy() > 0, LINKS),
        crop,
        crop,
        0 * crop,
    ]
    if labels.points_weights.any():
        intrinsics, pelvis = camera_of(labels, size)
        shown = labels.points_weights.numpy() > 0
        for panel, turn in ((1, torch.eye(3)), (3, QUARTER_TURN)):
            joints = project(labels.points_cam @ turn + pelvis, intrinsics).numpy()
            row[panel] = draw_skeletons(row[panel], joints, shown, LINKS)
        if labels.body_weights.any():
            vertices = body(labels.rotations, labels.betas).vertices
            for panel, turn, under in ((2, torch.eye(3), crop), (3, QUARTER_TURN, 0 * crop)):
                mesh = (vertices @ turn + pelvis).numpy()
                row[panel] = draw_meshes(under, mesh, body.faces, intrinsics.numpy())
    return np.hstack(row)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a name from `feater models`, or a config")
    parser.add_argument("--out", type=Path, default="work_dirs/samples.jpg")
    parser.add_argument("--count", type=int, default=12, choices=range(1, 201), metavar="1..200")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cfg-options", nargs="+", action=DictAction, default={})
    args = parser.parse_args()

    config = read_config(zoo.find_model(args.model).config)
    config.merge_from_dict(args.cfg_options)
    init_default_scope("mmpose")
    body = Body(config.model.head.mesh.body) if is_mesh_model(config.model) else None
    for step in config.train_dataloader.dataset.get("pipeline", ()):
        if step.type == "PackMeshTargets":  # It keeps too little to draw from.
            step.type = "PackPoseInputs"
    dataset = DATASETS.build(upgraded(config.train_dataloader.dataset))
    sampler = MixtureSampler(dataset, seed=args.seed)
    draws = [sampler.draw(position) for position in range(args.count)]
    rows = [panels(sample, body) for sample in load_draws(dataset, draws)]
    rows += [0 * rows[0]] * (len(rows) % 2)
    args.out.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.hstack([np.vstack(rows[::2]), np.vstack(rows[1::2])])).save(args.out)
    print(f"Wrote {args.out}")


if __name__ == "__main__":
    with exit_on_input_error():
        main()
