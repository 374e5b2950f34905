"""Cameras, rotations and kinematics, in plain PyTorch.

The conventions of the whole package (``docs/conventions.md``):

- Lengths are metres and angles radians. Rotations are matrices acting on column vectors.
- ``_cam``: camera axes, x right, y down, z forward.
- ``rest``: the body's T-pose, x to its left, y up, z to its front.
- ``_img``: image pixels, with the centre of the top left pixel at (0, 0).
- ``uv``: crop pixels divided by the crop's size, less 0.5. ``uvd`` adds the depth behind the
  pelvis, divided by ``DEPTH_RANGE``.
"""
