import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from feater_mm import crops
from feater_mm.inference.loading import read_config
from feater_mm.media.images import read_image
from tests.photo import ASTRONAUT
from tests.workspace import config_of

PHOTO = read_image(ASTRONAUT)


@given(*[st.floats(-50, 400)] * 2, *[st.floats(60, 900)] * 2)
def test_a_plain_crop_is_the_pipelines(inferencer, x, y, width, height):
    box = np.array([x, y, x + width, y + height], np.float32)
    ours = crops.cut(PHOTO, box, crops.CropSettings.of(inferencer.model.cfg))
    (theirs,) = inferencer.estimator.built.cut(PHOTO, box[None])
    assert ours.centre == pytest.approx(theirs.centre) and ours.scale == pytest.approx(theirs.scale)
    # OpenCV rounds each sample's place to 1/32 pixel.
    assert np.quantile(np.abs(ours.pixels - theirs.pixels), 0.99) < 0.02


def test_a_pipeline_with_other_steps_or_options_is_not_plain():
    for change in (dict(type="SmoothAffine", use_udp=True), dict(type="RandomFlip")):
        config = read_config(config_of("feater-open"))
        assert crops.is_plain(config)
        config.test_dataloader.dataset.pipeline[2] = change
        assert not crops.is_plain(config)


@pytest.mark.parametrize("order", [(0, 2, 3, 4), (0, 1, 3, 2, 4), (0, 1, 2, 2, 3, 4)])
def test_a_pipeline_with_steps_missing_moved_or_repeated_is_not_plain(order):
    config = read_config(config_of("feater-open"))
    dataset = config.test_dataloader.dataset
    dataset.pipeline = [dataset.pipeline[at] for at in order]
    assert not crops.is_plain(config)
