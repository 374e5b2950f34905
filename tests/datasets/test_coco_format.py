import json

import pytest
from numpy.testing import assert_array_equal

from feater_mm.datasets import CocoFormatDataset, KeypointsToPoints
from feater_mm.errors import InputError
from feater_mm.geometry.skeleton import COCO_NAMES
from tests import formats


def points_of(crowd, path, order=formats.COCO, names=None):
    formats.coco(crowd, path, order)
    document = json.loads(path.read_text())
    document["categories"][0]["keypoints"] = names
    path.write_text(json.dumps(document))
    return CocoFormatDataset(str(path), pipeline=[KeypointsToPoints()])[0]["keypoints"]


def test_keypoints_are_taken_by_the_names_in_the_file(crowd, tmp_path):
    expected = points_of(crowd, tmp_path / "a.json")
    for spell in (str, lambda name: name.replace("_", " ").title()):
        names = [*map(spell, COCO_NAMES[:4:-1]), "left_racket"]
        found = points_of(crowd, tmp_path / "b.json", [*formats.COCO[:4:-1], "nose"], names)
        assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("names", "message"), [(None, "has 14 keypoints, not 17"), (list(range(14)), "none of its")]
)
def test_keypoints_that_cannot_be_told_are_refused(crowd, tmp_path, names, message):
    with pytest.raises(InputError, match=rf"a\.json.*{message}"):
        points_of(crowd, tmp_path / "a.json", formats.J24[:14], names)


def test_a_file_without_people_is_refused(tmp_path):
    (tmp_path / "a.json").write_text('{"images": [], "annotations": []}')
    with pytest.raises(InputError, match=r"a\.json: holds no labelled person"):
        CocoFormatDataset(str(tmp_path / "a.json"))
