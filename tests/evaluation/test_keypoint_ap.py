import json

import numpy as np
import pytest

from feater_mm.evaluation.keypoint_ap import KeypointAP, bootstrap_rows, coco_result


def test_each_resample_scores_the_share_of_its_photos_that_were_right(tmp_path):
    points = np.random.default_rng(0).uniform(0, 100, (17, 2))
    person = dict(
        keypoints=np.column_stack([points, np.full(17, 2)]).ravel().tolist(),
        num_keypoints=17,
        bbox=[0, 0, 100, 100],
        area=5000,
        category_id=1,
        iscrowd=0,
    )
    labels = dict(
        info={},
        images=[dict(id=i) for i in range(10)],
        annotations=[dict(person, id=i + 1, image_id=i) for i in range(10)],
        categories=[dict(id=1, name="person")],
    )
    (tmp_path / "labels.json").write_text(json.dumps(labels))
    # The wrong ones rank last, so precision is 1 up to the recall that is reached.
    results = [coco_result(i, points + 500 * (i >= 6), np.ones(17), 1 - i / 20) for i in range(10)]
    shares = 100 * (bootstrap_rows(10, 20) < 6).mean(1)
    assert shares[0] == 60 and len(set(shares)) > 2
    assert KeypointAP(tmp_path / "labels.json")(results, 20) == pytest.approx(shares, abs=1.1)
