"""Frames in and out, and what ties them together: identities and smooth motion."""
