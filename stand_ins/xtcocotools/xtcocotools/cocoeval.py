"""COCO's keypoint AP and AR, for any set of keypoints."""

from typing import Any

import numpy as np
from pycocotools import cocoeval

_AREA_PER_BOX = 0.53  # xtcocotools' estimate of a person's share of the box


class COCOeval(cocoeval.COCOeval):
    """Takes xtcocotools' arguments, and gives its scores."""

    def __init__(
        self,
        cocoGt: Any = None,
        cocoDt: Any = None,
        iouType: str = "keypoints",
        sigmas: Any = None,
        use_area: bool = True,
    ) -> None:
        if iouType != "keypoints":
            raise NotImplementedError(
                f"Scoring '{iouType}' needs the real xtcocotools, and this is feater_mm's "
                "stand-in. Its docs/install.md says how to build the real one."
            )
        super().__init__(cocoGt, cocoDt, iouType)
        self.use_area = use_area
        if sigmas is not None:
            self.params.kpt_oks_sigmas = np.asarray(sigmas)

    def _prepare(self) -> None:
        for person in self.cocoGt.anns.values():
            person["num_keypoints"] = _count_labelled(person)
        super()._prepare()
        for people in self._gts.values():
            # pycocotools takes a match with the id 0 for no match.
            people[:] = [
                {**person, "id": number, "area": self._area(person)}
                for number, person in enumerate(people, 1)
            ]
        for people in self._dts.values():
            people[:] = filter(_count_labelled, people)

    def _area(self, person: dict) -> float:
        if self.use_area:
            return person["area"]
        return _AREA_PER_BOX * person["bbox"][2] * person["bbox"][3]


def _count_labelled(person: dict) -> int:
    return np.count_nonzero(np.asarray(person["keypoints"])[2::3] > 0)
