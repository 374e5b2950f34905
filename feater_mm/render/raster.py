"""A z-buffer rasteriser. It says which triangle each pixel sees; shading is the caller's."""

from typing import NamedTuple

import numpy as np

from feater_mm.utils.jit import cached_jit

_NEAR = 0.02  # Triangles that come closer to the camera are left out.


class Fragments(NamedTuple):
    """The N pixels that a mesh covers."""

    pixels: np.ndarray  # (N,) row * width + column
    corners: np.ndarray  # (N, 3) vertex ids of the triangle seen
    weights: np.ndarray  # (N, 3) perspective-correct barycentric coordinates

    def interpolate(self, values: np.ndarray) -> np.ndarray:
        """Carry per-vertex values (V, C) to the pixels (N, C)."""
        return _interpolate(values.astype(np.float32), self.corners, self.weights)


def rasterise(
    vertices_cam: np.ndarray, faces: np.ndarray, intrinsics: np.ndarray, width: int, height: int
) -> Fragments:
    """Find the nearest triangle at each pixel centre."""
    homogeneous = (vertices_cam @ intrinsics.T).astype(np.float64)
    seen, weights = _scan(homogeneous, faces.astype(np.int64, copy=False), width, height)
    pixels = np.flatnonzero(seen >= 0)
    return Fragments(pixels, faces.take(seen[pixels], 0), weights.take(pixels, 0))


def vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Area-weighted unit normals (V, 3)."""
    normals = _sum_normals(vertices.astype(np.float32), faces.astype(np.int64, copy=False))
    return normals / np.sqrt(np.einsum("vc,vc->v", normals, normals) + 1e-24)[:, None]


@cached_jit(nogil=True)
def _scan(
    homogeneous: np.ndarray, faces: np.ndarray, width: int, height: int
) -> tuple[np.ndarray, np.ndarray]:
    seen = np.full(width * height, -1, np.int32)
    nearness = np.zeros(width * height, np.float32)  # 1 / depth, which is linear on the screen
    weights = np.empty((width * height, 3), np.float32)
    for face in range(len(faces)):
        a, b, c = faces[face]
        za, zb, zc = homogeneous[a, 2], homogeneous[b, 2], homogeneous[c, 2]
        if not (za > _NEAR and zb > _NEAR and zc > _NEAR):
            continue
        xa, xb, xc = homogeneous[a, 0] / za, homogeneous[b, 0] / zb, homogeneous[c, 0] / zc
        ya, yb, yc = homogeneous[a, 1] / za, homogeneous[b, 1] / zb, homogeneous[c, 1] / zc
        area = (xb - xa) * (yc - ya) - (xc - xa) * (yb - ya)
        if not 0 < abs(area) < np.inf:
            continue
        left, right = max(np.ceil(min(xa, xb, xc)), 0.0), min(max(xa, xb, xc), width - 1.0)
        top, bottom = max(np.ceil(min(ya, yb, yc)), 0.0), min(max(ya, yb, yc), height - 1.0)
        if left > right or top > bottom:
            continue
        share, na, nb, nc = 1 / area, 1 / za, 1 / zb, 1 / zc
        for y in range(int(top), int(bottom) + 1):
            for x in range(int(left), int(right) + 1):
                wa = ((xb - x) * (yc - y) - (xc - x) * (yb - y)) * share
                wb = ((xc - x) * (ya - y) - (xa - x) * (yc - y)) * share
                wc = 1 - wa - wb
                if min(wa, wb, wc) < -1e-9:
                    continue
                near, pixel = wa * na + wb * nb + wc * nc, y * width + x
                if near > nearness[pixel]:
                    nearness[pixel], seen[pixel], depth = near, face, 1 / near
                    weights[pixel, 0], weights[pixel, 1] = wa * na * depth, wb * nb * depth
                    weights[pixel, 2] = wc * nc * depth
    return seen, weights


@cached_jit(nogil=True)
def _interpolate(values: np.ndarray, corners: np.ndarray, weights: np.ndarray) -> np.ndarray:
    out = np.zeros((len(corners), values.shape[1]), np.float32)
    for pixel in range(len(corners)):
        for corner in range(3):
            for channel in range(values.shape[1]):
                out[pixel, channel] += (
                    weights[pixel, corner] * values[corners[pixel, corner], channel]
                )
    return out


@cached_jit(nogil=True)
def _sum_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    normals = np.zeros_like(vertices)
    for face in range(len(faces)):
        a, b, c = faces[face]
        for axis in range(3):
            i, j = (axis + 1) % 3, (axis + 2) % 3
            part = (vertices[b, i] - vertices[a, i]) * (vertices[c, j] - vertices[a, j])
            part -= (vertices[b, j] - vertices[a, j]) * (vertices[c, i] - vertices[a, i])
            normals[a, axis] += part
            normals[b, axis] += part
            normals[c, axis] += part
    return normals
