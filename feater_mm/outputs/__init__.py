"""The files that ``feater infer`` writes. Each kind is a ``Writer``, fed one frame at a time."""

MARK_FILE = ".source"
"""In a folder of numbered results, it says which input they are of."""
