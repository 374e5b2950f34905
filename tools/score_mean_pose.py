"""Score a synthetic set's own mean pose as every answer: the least that a model must beat."""

import argparse

import numpy as np
import torch

from feater_mm.body import Body
from feater_mm.datasets import MeshDataset
from feater_mm.errors import exit_on_input_error
from feater_mm.evaluation import MeshMetric
from feater_mm.geometry.rotations import nearest_rotation


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", default="data/synthetic/val")
    dataset = MeshDataset("annotations.npz", parser.parse_args().folder, test_mode=True)
    samples = [dataset.get_data_info(index) for index in range(len(dataset))]
    rotations, betas = (
        torch.tensor(np.mean([sample[key] for sample in samples], 0))
        for key in ("rotations", "betas")
    )
    vertices, points = Body()(nearest_rotation(rotations), betas)
    answer = {"vertices": vertices.numpy(), "points_cam": points.numpy()}
    metric = MeshMetric("limbs", "open")
    metric.process(None, [{**sample, "pred_instances": answer} for sample in samples])
    metric.evaluate(len(samples))


if __name__ == "__main__":
    with exit_on_input_error():
        main()
