import numpy as np
from PIL import Image
from scipy.io import savemat

from feater_mm.datasets import LspDataset
from tests.workspace import tool


def test_the_public_downloads_become_a_training_and_a_validation_set(tmp_path):
    person = np.column_stack([np.arange(14) + 1.0, 2 * np.arange(14) + 1.0, np.arange(14) == 3])
    downloads = {
        "lsp": (np.tile(person.T[..., None], 1002), 4),
        "ext": (np.dstack([person * [1, 1, -1] + [0, 0, 1]] * 2), 5),
    }
    for name, (joints, digits) in downloads.items():
        (tmp_path / name / "images").mkdir(parents=True)
        savemat(tmp_path / name / "joints.mat", {"joints": joints})
        for number in range(1, joints.shape[2] + 1):
            Image.new("RGB", (30, 40)).save(tmp_path / name / f"images/im{number:0{digits}}.jpg")
    tool("prepare_lsp.py", "lsp", "ext", cwd=tmp_path)

    train, val = (
        LspDataset(f"{split}.json", data_root=str(tmp_path / "data/lsp"))
        for split in ("train", "val")
    )
    assert (len(train), len(val)) == (602, 400)
    assert np.flatnonzero(train[0]["keypoints_visible"] == 0).tolist() == [3]
    assert val[0]["img_path"].endswith("lsp_00601.jpg") and val[0]["keypoints_visible"].all()
    assert val[0]["keypoints"][0].tolist() == person[:, :2].tolist()
    assert val[0]["bbox"].tolist() == [[1, 1, 14, 27]]
