"""The index of an annotation file."""

from pycocotools import coco


class COCO(coco.COCO):
    """``iscrowd`` is optional, as in xtcocotools."""

    def createIndex(self) -> None:
        for annotation in self.dataset.get("annotations", ()):
            annotation.setdefault("iscrowd", False)
        super().createIndex()
