"""The files that ``feater infer`` writes. Each kind is a ``Writer``, fed one frame at a time."""
