"""``feater benchmark``. Times are in H, so that they compare across machines."""

PARTS = {
    "model": "The model alone, per person",
    "pipeline": "The whole pipeline, per person and frame",
    "training": "A training step, per sample",
    "jobs": "Whole jobs",
    "commands": "Each feature of the command line",
    "python": "Each feature in Python",
    "tools": "Training and testing",
    "dataset": "The annotation file, with feater-mesh's pipeline",
}
DEFAULT_PARTS = ("model", "pipeline", "training")
