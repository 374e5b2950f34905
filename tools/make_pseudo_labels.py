"""Give photos with 2D labels a model's 3D poses, so that they can teach depth too."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine import init_default_scope
from mmpose.registry import MODELS
from torch.utils.data import DataLoader, Subset
from tqdm import tqdm

from feater_mm import zoo
from feater_mm.datasets import CocoFormatDataset
from feater_mm.datasets.pseudo_labels import COLUMNS
from feater_mm.engine.stacked import normalised
from feater_mm.errors import InputError, exit_on_input_error
from feater_mm.inference.loading import load_weights, read_config, read_weights
from feater_mm.models.heads.mesh_head import is_mesh_model
from feater_mm.structures.mesh_output import MeshOutput, unbiased_uv
from feater_mm.utils.atomic import atomic_write
from feater_mm.utils.devices import choose_device, fast_bfloat16

LEAST_KEYPOINTS = 6
TOLERANCE = 0.05  # the teacher's mean error on them, as a share of the box's longer side


def packed(sample: dict) -> dict[str, Any]:
    """The last step of the pipeline: what ``agreed`` needs."""
    return {
        "id": sample["id"],
        "crop": sample["img"].transpose(2, 0, 1),
        "centre": sample["input_center"][None],
        "scale": sample["input_scale"][None],
        "keypoints": sample["keypoints"][0],
        "labelled": sample["keypoints_visible"][0] > 0,
        "size": np.ptp(sample["bbox"].reshape(2, 2), axis=0).max(),
    }


@torch.no_grad()
def agreed(teacher: Any, batch: dict[str, torch.Tensor]) -> list[np.ndarray]:
    """The ids and ``COLUMNS`` of those whose labels the teacher, with the flip test, is near."""
    crops, body = normalised(teacher, batch["crop"]), teacher.head.mesh.body
    with fast_bfloat16(crops.device.type):
        views = [teacher.extract_feat(view)[-1] for view in (crops, crops.flip(-1))]
        mesh = teacher.head.solve_unskinned(*views)
    pose = mesh.rotations, mesh.betas
    posed = [part.cpu().numpy() for part in (*pose, body.twists(*pose), body.pose_points(*pose))]
    mesh = MeshOutput(*(part.cpu() for part in mesh))
    uv = torch.from_numpy(unbiased_uv(mesh, crops.shape[3], flip_test=True))
    points_img = (uv * batch["scale"] + batch["centre"]).float()
    errors = (points_img - batch["keypoints"]).norm(dim=2) * batch["labelled"]
    near = (errors.sum(1) < TOLERANCE * batch["size"] * batch["labelled"].sum(1)).numpy()
    columns = batch["id"].numpy(), *posed, points_img.numpy(), mesh.point_scores.numpy()
    return [column[near] for column in columns]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path, help="in COCO's format, with named keypoints")
    parser.add_argument("photos", type=Path, help="their folder")
    parser.add_argument("out", type=Path, help="the npz file to write")
    parser.add_argument("--model", default="feater-open", help="the teacher's name or config")
    parser.add_argument("--weights")
    parser.add_argument("--tight", action="store_true", help="the boxes are tight on the joints")
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--workers", type=int, default=0)
    args = parser.parse_args()
    if args.out.suffix != ".npz":
        raise InputError(f"{args.out}: expected a name that ends in .npz.")

    init_default_scope("mmpose")
    entry = zoo.find_model(args.model)
    config = read_config(entry.config)
    if not is_mesh_model(config.model):
        raise InputError(f"{args.model} is a 2D model. The teacher must give a mesh.")
    weights = read_weights(args.weights or entry.require_weights())
    teacher = load_weights(MODELS.build(config.model), weights, f"Expected {args.model}'s.")
    teacher.to(choose_device(None))

    load, *crop, _ = config.test_dataloader.dataset.pipeline
    loosen = [{"type": "LoosenBox", "margins": (0.07, 0.07)}] * args.tight
    people = CocoFormatDataset(
        ann_file=str(args.labels),
        data_prefix={"img": str(args.photos)},
        pipeline=[load, {"type": "KeypointsToPoints"}, *loosen, *crop, packed],
    )
    counts = [
        np.count_nonzero(people.get_data_info(at)["keypoints_visible"]) for at in range(len(people))
    ]
    enough: Subset = Subset(
        people, [at for at, count in enumerate(counts) if count >= LEAST_KEYPOINTS]
    )
    loader = DataLoader(enough, args.batch_size, num_workers=args.workers)
    batches = [agreed(teacher, batch) for batch in tqdm(loader, disable=None)]
    if not sum(len(batch[0]) for batch in batches):
        raise InputError(f"{args.labels}: the teacher agrees with nobody's labels.")
    ids, *columns = map(np.concatenate, zip(*batches, strict=True))
    args.out.parent.mkdir(parents=True, exist_ok=True)
    arrays: dict = dict(zip(COLUMNS, columns, strict=True))
    with atomic_write(args.out) as file:
        np.savez(file, id=ids, **arrays)
    print(f"Wrote {len(ids)} of {len(people)} people to {args.out}")


if __name__ == "__main__":
    with exit_on_input_error():
        main()
