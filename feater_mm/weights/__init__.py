"""Checkpoints: reading and writing them, checking that they fit, and converting other people's."""
