# With the deeper pyramid of feater-open-tiny, whose maps have more context already.
_base_ = ["feater.py"]

model = dict(backbone=dict(depths=(3, 4, 2)))
