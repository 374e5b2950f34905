"""Teach a config's pose prior from motion capture alone, before the pictures are trained on."""

import argparse
from pathlib import Path

import torch
from mmengine import Config
from mmpose.registry import MODELS

from feater_mm.engine.precision import fast_bfloat16
from feater_mm.errors import exit_on_input_error
from feater_mm.models.losses import MeshLoss, Prediction
from feater_mm.synthetic.mocap import load_poses
from feater_mm.synthetic.poses import PoseSampler
from feater_mm.synthetic.sightings import Sightings
from feater_mm.weights.files import write_weights

BATCH = 256
WARM_UP = 300
NEEDS_PICTURES = ("heatmaps", "depth_hints", "reconstruction_l1", "reconstruction_mse")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config")
    parser.add_argument("--mocap", type=Path, default="data/cmu_mocap")
    parser.add_argument("--steps", type=int, default=12000)
    parser.add_argument("--out", type=Path, help="default: where the config looks for the prior")
    args = parser.parse_args()

    torch.manual_seed(0)
    head = Config.fromfile(args.config).model.head
    out = args.out or Path(head.lifting.prior.init_cfg.checkpoint)
    prior, mesh = MODELS.build(head.lifting.prior), MODELS.build(head.mesh)
    loss = MeshLoss({k: w for k, w in head.loss.weights.items() if k not in NEEDS_PICTURES})
    poses = PoseSampler(load_poses(args.mocap, mesh.body.point_template))
    sightings = Sightings(mesh.body, poses, min(args.steps * BATCH, 600_000), prior.focal)

    optimizer = torch.optim.AdamW(prior.parameters(), 1.2e-3, (0.9, 0.98))
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / WARM_UP, 1 - step / args.steps)
    )
    for step in range(1, args.steps + 1):
        seen, targets = sightings(BATCH)
        with fast_bfloat16():
            lifted = prior(*seen)
        terms = loss(Prediction(lifted, mesh), targets)
        optimizer.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        optimizer.step()
        schedule.step()
        if step % 1000 == 0:
            error = (
                (lifted.points_cam - targets.points_cam).norm(dim=-1)[targets.in_view > 0].mean()
            )
            print(f"step {step}: points in view are {1000 * error:.0f} mm off", flush=True)
    write_weights(out, prior.state_dict())
    print(f"Wrote {out}")


if __name__ == "__main__":
    with exit_on_input_error():
        main()
