import numpy as np
import pytest
import torch
from mmengine import Config, DefaultScope

from feater_mm.backends.choice import Chooser
from feater_mm.errors import InputError
from feater_mm.inference.detector import MMDetDetector
from feater_mm.inference.detector_model import _resolve
from feater_mm.media.images import read_image
from feater_mm.tracking.measures import ious
from feater_mm.weights.files import write_weights
from tests.photo import ASTRONAUT


def test_a_detector_from_mmdetections_zoo_runs_without_compiled_operators(inferencer, tmp_path):
    from mmdet.registry import MODELS

    config, url = _resolve("rtmdet-t", None)
    assert url.startswith("https://download.openmmlab.com/") and "rtmdet_tiny" in url
    with DefaultScope.overwrite_default_scope("mmdet"):
        state = MODELS.build(Config.fromfile(config).model).state_dict()
    for level in range(3):  # Make it see a large person everywhere.
        state[f"bbox_head.rtm_cls.{level}.bias"] = torch.tensor([5.0] + [-20] * 79)
        state[f"bbox_head.rtm_reg.{level}.bias"] += 12
    write_weights(
        tmp_path / "rtmdet.pth", state | {"ema_backbone_stem_0_conv_weight": torch.ones(1)}
    )
    where = torch.device("cpu"), Chooser(inferencer.backend.name, "auto")
    boxes, scores = MMDetDetector("rtmdet-t", tmp_path / "rtmdet.pth", *where)(
        read_image(ASTRONAUT)
    )
    assert 1 < len(boxes) <= 300 and scores.min() > 0.9
    with pytest.raises(InputError, match=r"rtmdet\.pth: The weights do not fit"):
        MMDetDetector("rtmdet-s", tmp_path / "rtmdet.pth", *where)
    with pytest.raises(InputError, match="--detector-weights"):
        MMDetDetector(config, None, *where)


def test_a_detector_whose_neck_cannot_be_traced_stays_in_pytorch(inferencer, tmp_path):
    from mmdet.registry import MODELS

    config, _ = _resolve("libra-retinanet_r50_fpn_1x_coco", "unused")
    with DefaultScope.overwrite_default_scope("mmdet"):
        write_weights(tmp_path / "w.pth", MODELS.build(Config.fromfile(config).model).state_dict())
    detector = MMDetDetector(
        config, tmp_path / "w.pth", torch.device("cpu"), Chooser(inferencer.backend.name, "auto")
    )
    assert detector(read_image(ASTRONAUT))[0].shape[1] == 4 and detector.runtime == (
        "torch",
        "float32",
    )


def test_the_compiled_detr_finds_what_mmdetections_does(inferencer):
    photo = read_image(ASTRONAUT)
    pair = np.hstack([photo, np.pad(photo[::2, ::2], ((256, 0), (0, 0), (0, 0)))])
    boxes, scores = MMDetDetector("detr", None, torch.device("cpu"))(pair)
    found, sure = inferencer.detector(pair)
    assert inferencer.detector.runtime.name != "torch" and len(found) == len(boxes) == 2
    assert ious(boxes, found).max(1).min() > 0.93 and abs(scores - sure).max() < 0.02


def test_a_window_finds_whole_people_where_they_are_in_the_picture(inferencer):
    detector, small = inferencer.detector, read_image(ASTRONAUT)[::2, ::2]
    room = np.pad(small, ((200, 44), (600, 44), (0, 0)), constant_values=120)
    box, region = detector.candidates(room)[0][0], np.array([0.67, 0.4, 0.88, 0.92])
    assert 0.8 < ious([box], detector.candidates_in(room, region)[0])[0, 0] < 1
    beside = np.array([0.53, 0.5, 0.56, 0.8])  # Its window cuts the person in two.
    assert np.array_equal(detector.candidates_in(room, beside)[0][0], box)
    for shares in ([0, 0, 0.1, 0.1], [0, 0, 0, 0]):
        assert not len(detector.candidates_in(room, np.array(shares))[0])
