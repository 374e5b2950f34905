"""What MMPose uses of xtcocotools, on top of pycocotools, from which that was forked.

xtcocotools has no wheel for Python 3.12 or later. pycocotools has.
"""
