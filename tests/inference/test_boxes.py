import json

import pytest

from feater_mm.errors import InputError
from feater_mm.inference.boxes import CocoBoxes


def test_boxes_come_from_annotations_or_detections(tmp_path):
    def boxes(document):
        (tmp_path / "boxes.json").write_text(json.dumps(document), "utf-8-sig")
        return CocoBoxes(tmp_path / "boxes.json")

    entries = [
        dict(image_id=7, category_id=1, bbox=[1, 2, 30, 40]),
        dict(image_id=7, category_id=1, bbox=[0, 0, 90, 90], iscrowd=1),
        dict(image_id=7, category_id=1, bbox=[0, 0, 9, 9], score=0.01),
        dict(image_id="7", category_id=3, bbox=[5, 5, 9, 9]),
    ]
    assert boxes(entries).of(tmp_path / "000007.jpg", 99, 99) == [[1, 2, 31, 42]]
    from_zero = [dict(image_id="007", category_id=0, bbox=[1, 1, 2, 2])]
    assert boxes(from_zero).of(tmp_path / "frame7.jpg", 9, 9) == [[1, 1, 3, 3]]
    images = [
        dict(id=7, file_name="a\\x.jpg", width=99, height=88),
        dict(id=8, file_name="b/x.jpg"),
    ]
    labelled = boxes(
        dict(
            images=images,
            annotations=entries,
            categories=[dict(id=1, name="dog"), dict(id=3, name="Person")],
        )
    )
    assert labelled.of(tmp_path / "a/x.jpg", 99, 88) == [[5, 5, 14, 14]]
    assert labelled.of(tmp_path / "b/x.jpg", 99, 88) == []
    for name, cause in (("a/x.jpg", "upright it is 88x99"), ("y.jpg", "0 times")):
        with pytest.raises(InputError, match=cause):
            labelled.of(tmp_path / name, 88, 99)
    with pytest.raises(InputError, match=r"boxes\.json.*bbox"):
        boxes([dict(image_id=1)])
