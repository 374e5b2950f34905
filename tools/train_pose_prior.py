"""Teach a config's pose prior from motion capture alone, before the pictures are trained on."""

import argparse
from pathlib import Path

import torch
from mmengine import Config
from mmpose.registry import MODELS

from feater_mm.errors import exit_on_input_error
from feater_mm.geometry.skeleton import NUM_LIFTED_POINTS
from feater_mm.models.losses import MeshLoss, Prediction
from feater_mm.synthetic.mocap import load_motions
from feater_mm.synthetic.observations import ObservationSampler
from feater_mm.synthetic.poses import PoseSampler
from feater_mm.utils.devices import fast_bfloat16
from feater_mm.weights.files import read_checkpoint, state_dict_of, write_weights

BATCH = 512
PREFIX = "head.lifting.prior."
WARM_UP = 300
NEEDS_PICTURES = (
    "heatmaps",
    "keypoints",
    "visibility",
    "depth_hints",
    "reconstruction_l1",
    "reconstruction_mse",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config")
    parser.add_argument("--mocap", type=Path, default="data/cmu_mocap")
    parser.add_argument("--steps", type=int, default=5000)
    parser.add_argument("--out", type=Path, help="default: where the config looks for the prior")
    parser.add_argument("--start", type=Path, help="a model's weights, whose prior to go on from")
    args = parser.parse_args()

    torch.manual_seed(0)
    head = Config.fromfile(args.config).model.head
    out = args.out or Path(head.lifting.prior.init_cfg.checkpoint)
    prior, mesh = MODELS.build(head.lifting.prior), MODELS.build(head.mesh)
    if args.start:
        state = state_dict_of(read_checkpoint(args.start))
        prior.load_state_dict({k.removeprefix(PREFIX): v for k, v in state.items() if PREFIX in k})
    loss = MeshLoss({k: w for k, w in head.loss.weights.items() if k not in NEEDS_PICTURES})
    poses = PoseSampler(load_motions(args.mocap, mesh.body.point_template), mesh.body)
    observations = ObservationSampler(
        mesh.body, poses, min(args.steps * BATCH, 600_000), prior.focal
    )

    optimizer = torch.optim.AdamW(prior.parameters(), 1.2e-3, (0.9, 0.98))
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / WARM_UP, 1 - step / args.steps)
    )
    for step in range(1, args.steps + 1):
        seen, targets = observations(BATCH)
        with fast_bfloat16():
            lifted = prior(*seen)
        terms = loss(Prediction(lifted, mesh), targets)
        optimizer.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        optimizer.step()
        schedule.step()
        if step % 1000 == 0:
            misses = lifted.points_cam - targets.points_cam[:, :NUM_LIFTED_POINTS]
            error = misses.norm(dim=-1)[targets.in_view[:, :NUM_LIFTED_POINTS] > 0].mean()
            print(f"step {step}: points in view are {1000 * error:.0f} mm off", flush=True)
    write_weights(out, prior.state_dict())
    print(f"Wrote {out}")


if __name__ == "__main__":
    with exit_on_input_error():
        main()
