"""Annotation files written by ``formats``, as datasets, and their scores."""

import numpy as np

from feater_mm.datasets import MeshDataset
from feater_mm.evaluation import MeshMetric
from tests import formats

# Writer: (suffix, has SMPL's parameters, the crop's side over the box's longer side)
FORMATS = {
    formats.hybrik_h36m: (".json", True, 1.0),
    formats.hybrik_h36m_without_leaves: (".json", True, 1.0),
    formats.hybrik_pw3d: (".json", True, 1.25),
    formats.hybrik_pw3d_with_leaves: (".json", True, 1.25),
    formats.hybrik_hp3d_train: (".json", False, 1.25),
    formats.hybrik_hp3d_test: (".json", False, 1.25),
    formats.spin: (".npz", True, 1.2),
    formats.mmpose_h36m: (".npz", False, 1.2),
    formats.mmpose_hp3d: (".npz", False, 1.2),
    formats.human_data: (".npz", True, 1.2),
    formats.human_data_uncompressed: (".npz", True, 1.2),
    formats.human_data_hybrik: (".npz", True, 1.25),
    formats.raw_pw3d: (".pkl", True, 1.2),
}


def written(write, crowd, folder, **options):
    path = folder / f"annotations{FORMATS[write][0]}"
    for name in write(crowd, path, **options):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return path


def dataset_of(path, smpl, **options):
    return MeshDataset(path.name, str(path.parent), body=str(smpl), **options)


def score(dataset, meshes, smpl, protocol="hybrik", **options):
    metric = MeshMetric(protocol, str(smpl), **options)
    for index, vertices in enumerate(meshes):
        predicted = dict(
            vertices=vertices[None], points_cam=[None], rotations=[np.eye(3)], betas=[np.zeros(10)]
        )
        metric.process(None, [{**dataset[index], "pred_instances": predicted}])
    return {name.split("/", 2)[2]: value for name, value in metric.evaluate(len(dataset)).items()}
