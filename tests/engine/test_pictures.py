import numpy as np
import pytest
from PIL import Image

from tests.runners import runner_of


@pytest.mark.parametrize("name", ["feater-open", "feater-coco-no-transformer"])
def test_pictures_are_the_photos_with_the_prediction_on_the_person(
    name, workspace, crowd, tmp_path, monkeypatch
):
    monkeypatch.chdir(workspace)
    options = {"test_dataloader.dataset.indices": 2, "model.test_cfg.flip_test": False}
    options["default_hooks.visualization"] = dict(enable=True, out_dir="shown")  # --show-dir
    if name == "feater-open":  # Its 17 keypoints are not this dataset's 14.
        lsp = dict(type="LspDataset", data_root="data/lsp", data_prefix=dict(img="images"))
        options |= {f"test_dataloader.dataset.{key}": value for key, value in lsp.items()}
        options |= {"test_dataloader.dataset.ann_file": "val.json"}
        options |= {"load_from": "feater://feater-open"}
        options["test_evaluator"] = dict(_delete_=True, type="LimbPCK")
    runner = runner_of(name, tmp_path, **options)
    if name != "feater-open":  # Keypoints without a score are not drawn.
        runner.model.head.final_layer.bias.data += 10
    runner.test()
    for index, person in enumerate(crowd[:2]):
        photo = Image.open(runner.test_dataloader.dataset.get_data_info(index)["img_path"])
        (drawn,) = tmp_path.glob(f"*/vis_data/vis_image/prediction_{index}_*.png")
        changed = np.abs(np.asarray(Image.open(drawn), int) - photo).max(2) > 20
        assert 0.001 < changed.mean() < 0.4
        centre = np.argwhere(changed).mean(0)[::-1]
        reach = 0.7 * np.ptp(person.box.reshape(2, 2), axis=0).max()
        assert np.abs(centre - person.box.reshape(2, 2).mean(0)).max() < reach
    assert len(list(tmp_path.glob("*/shown/*.jpg"))) == 2
