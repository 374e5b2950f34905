"""A working directory in the layout that the configs expect, and ways to run things in it."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile

import numpy as np

from feater_mm import zoo
from tests import formats, mocap
from tests.paths import PHOTOS, ROOT
from tests.people import pixels, save_picture

DATASETS = [
    (
        formats.hybrik_h36m,
        "h36m/annotations/Sample_trainmin_train_Human36M_smpl_leaf_twist_protocol_2.json",
        "h36m/images",
    ),
    (
        formats.hybrik_h36m_without_leaves,
        "h36m/annotations/Sample_20_test_Human36M_smpl_protocol_2.json",
        "h36m/images",
    ),
    (formats.hybrik_pw3d, "pw3d/json/3DPW_train_new.json", "pw3d/imageFiles"),
    (formats.hybrik_pw3d, "pw3d/json/3DPW_test_new.json", "pw3d/imageFiles"),
    (
        formats.hybrik_hp3d_train,
        "3dhp/annotation_mpi_inf_3dhp_train_v2.json",
        "3dhp/mpi_inf_3dhp_train_set",
    ),
    (
        formats.hybrik_hp3d_test,
        "3dhp/annotation_mpi_inf_3dhp_test.json",
        "3dhp/mpi_inf_3dhp_test_set",
    ),
    (formats.coco, "coco/annotations/person_keypoints_train2017.json", "coco/train2017"),
    (formats.coco, "coco/annotations/person_keypoints_val2017.json", "coco/val2017"),
    *(
        (formats.coco, f"everyday/{name}.json", f"everyday/{name}")
        for name in ("coco_train", "coco_val", "stanford40")
    ),
    (formats.lsp, "lsp/train.json", "lsp/images"),
    (formats.lsp, "lsp/val.json", "lsp/images"),
]
SPIN_FILES = {
    **dict.fromkeys(("h36m_train", "h36m_valid_protocol1", "h36m_valid_protocol2"), "h36m"),
    "up_3d_trainval": "up-3d",
    "mpi_inf_3dhp_train": "3dhp/mpi_inf_3dhp_train_set",
    "mpi_inf_3dhp_valid": "3dhp",
    "coco_2014_train": "coco",
    "lsp_dataset_original_train": "lsp_original",
    "mpii_train": "mpii",
    "3dpw_test": "pw3d",
}


def fill(folder, smpl, crowd):
    data = folder / "data"
    shutil.copytree(smpl, data / "smpl")
    for write, annotations, images in DATASETS:
        for person, name in zip(crowd, write(crowd, data / annotations), strict=True):
            save_picture(person, data / images / name)
    for name, images in SPIN_FILES.items():
        (data / "spin").mkdir(exist_ok=True)
        for person, image in zip(
            crowd, formats.spin(crowd, data / f"spin/{name}.npz"), strict=True
        ):
            save_picture(person, data / images / image)
    detections = data / "coco/person_detection_results/COCO_val2017_detections_AP_H_56_person.json"
    detections.parent.mkdir()
    boxes = [
        dict(image_id=i, category_id=1, score=0.9, bbox=formats.xywh(p))
        for i, p in enumerate(crowd)
    ]
    detections.write_text(json.dumps(boxes))

    mocap.write_subject(data / "cmu_mocap", "01", mocap.WALK)
    (data / "backgrounds").mkdir()
    shutil.copy(PHOTOS / "coffee.png", data / "backgrounds")
    tool("make_synthetic.py", "data/synthetic/train", "--count", 8, "--workers", 2, cwd=folder)
    for name in ("val", "captured", "unseen", "everyday", "more"):
        shutil.copytree(data / "synthetic/train", data / "synthetic" / name)
    tool("train_pose_prior.py", config_of("feater-open"), "--steps", 3, cwd=folder)
    write_pseudo_labels(data)


def write_pseudo_labels(data):
    """The synthetic people's truth stands in for a teacher's guesses, for every other photo."""
    with np.load(data / "synthetic/train/annotations.npz") as truth:
        columns = {name: truth[name] for name in ("rotations", "betas", "twists", "points_cam")}
    points = columns["points_cam"]
    columns |= dict(
        points_img=pixels(points).astype("f"), point_scores=np.ones_like(points[..., 0])
    )
    (data / "pseudo_labels").mkdir()
    for name in ("coco_train", "stanford40", "lsp"):
        np.savez(data / f"pseudo_labels/{name}.npz", id=2 * np.arange(len(points)), **columns)


def config_of(name):
    return zoo.find_model(name).config


def offline(name):
    """Options that make a model train and test at once, with no download."""
    options = {f"{split}_dataloader.num_workers": 0 for split in ("train", "val", "test")}
    options["train_dataloader.batch_size"] = 2
    if name.startswith("dcgnet-open"):
        return options
    if name.startswith("feater-open-tiny"):
        return options | {"model.backbone.pretrained": False}
    if name.startswith("feater-open"):
        return options | {"model.init_cfg": None}
    return options | {"model.init_cfg": None, "model.backbone.init_cfg": None}


def as_arguments(options):
    return ["--cfg-options", *(f"{key}={value}".replace(" ", "") for key, value in options.items())]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


def start(*command, cwd, **environment):
    log = tempfile.TemporaryFile("w+")  # noqa: SIM115  (A pipe would fill while another is read.)
    process = subprocess.Popen(
        [str(part) for part in command],
        cwd=cwd,
        env={**os.environ, "PYTHON": sys.executable, "PORT": free_port(), **environment},
        stdout=log,
        stderr=subprocess.STDOUT,
    )
    return process, log


def finish(started, succeeds=True):
    process, log = started
    with log:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(timeout=300)
        process.terminate()
        log.seek(0)
        output = log.read()
    assert process.returncode is not None and (process.returncode == 0) == succeeds, output[-5000:]
    return output


def tool(name, *arguments, cwd, succeeds=True, **environment):
    interpreter = "bash" if name.endswith(".sh") else sys.executable
    return finish(
        start(interpreter, ROOT / "tools" / name, *arguments, cwd=cwd, **environment), succeeds
    )
