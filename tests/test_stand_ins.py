"""Our stand-in for xtcocotools against the scores that the real one, 1.14.3, gave."""

import json
import runpy

import numpy as np
import pytest

from tests.paths import ROOT

COCO, COCOeval = (
    runpy.run_path(str(ROOT / f"stand_ins/xtcocotools/xtcocotools/{name.lower()}.py"))[name]
    for name in ("COCO", "COCOeval")
)
REAL_SCORES = {
    True: [0.3567, 0.8768, 0.1825, 0.3896, 0.2652, 0.4404, 0.8936, 0.3404, 0.475, 0.3286],
    False: [0.5260, 0.9050, 0.4868, 0.4875, 0.5887, 0.5979, 0.9149, 0.6596, 0.5895, 0.6368],
}


@pytest.mark.parametrize("use_area", [True, False])
def test_the_stand_in_scores_as_xtcocotools_does(tmp_path, use_area):
    random, people, found = np.random.default_rng(0), [], []
    for index in range(60):  # From the id 0, some unlabelled, and without the optional fields.
        size, shared = random.uniform(20, 200), dict(image_id=index // 3, category_id=1)
        points = random.uniform(0, size, (5, 2))
        labelled = (random.random((5, 1)) < 0.8) * (index % 7 != 6)
        people.append(
            dict(id=index, bbox=[0, 0, size, size], **shared)
            | dict(keypoints=np.hstack([points, labelled]).ravel().tolist())
            | (dict(area=0.3 * size**2) if use_area else {})
            | (dict(iscrowd=1) if index % 11 == 10 else {})
        )
        points += random.normal(0, 0.04 * size, (5, 2))
        keypoints = np.hstack([points, np.full((5, 1), index % 13 != 12)]).ravel().tolist()
        found.append(dict(keypoints=keypoints, score=random.random(), **shared))
    images = [dict(id=index) for index in range(20)]
    truth, results = tmp_path / "truth.json", tmp_path / "results.json"
    truth.write_text(json.dumps(dict(images=images, annotations=people, categories=[dict(id=1)])))
    results.write_text(json.dumps(found))

    index, sigmas = COCO(str(truth)), np.linspace(0.03, 0.1, 5)
    scorer = COCOeval(index, index.loadRes(str(results)), "keypoints", sigmas, use_area)
    scorer.evaluate(), scorer.accumulate(), scorer.summarize()
    assert scorer.stats == pytest.approx(REAL_SCORES[use_area], abs=1e-4)


def test_the_stand_in_refuses_scores_that_it_lacks():
    with pytest.raises(NotImplementedError, match="real xtcocotools"):
        COCOeval(iouType="keypoints_crowd")
