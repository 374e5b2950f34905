"""Draw meshes and keypoints over a picture. Pictures are RGB, (H, W, 3), uint8."""

import colorsys
from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image

from feater_mm.render.raster import rasterise, vertex_normals

Arrays = Sequence[np.ndarray] | np.ndarray  # one entry per person

_MAX_CANVAS = 3072  # pixels a side; bounds the memory for large photos
_TO_LIGHT_CAM = np.array([-0.3, -0.5, -0.81])


def person_colour(index: int) -> np.ndarray:
    """A pale RGB colour in [0, 1]. Golden-ratio steps keep any number of hues apart."""
    return np.array(colorsys.hsv_to_rgb((0.56 + 0.618034 * index) % 1, 0.45, 1.0))


def draw_meshes(
    image: np.ndarray,
    vertices_cam: Arrays,
    faces: np.ndarray,
    intrinsics: np.ndarray,
    opacity: float = 0.9,
) -> np.ndarray:
    """A copy of the picture with one mesh per person. Nearer surfaces hide farther ones."""
    if not len(vertices_cam):
        return image.copy()
    height, width = image.shape[:2]
    zoom = min(2.0, _MAX_CANVAS / max(width, height))  # drawn larger, for smooth edges
    size = max(round(width * zoom), 1), max(round(height * zoom), 1)
    sx, sy = size[0] / width, size[1] / height
    to_canvas = np.array([[sx, 0, (sx - 1) / 2], [0, sy, (sy - 1) / 2], [0, 0, 1]])

    count = len(vertices_cam[0])
    vertices = np.concatenate(vertices_cam)
    all_faces = np.concatenate([faces + count * i for i in range(len(vertices_cam))])
    normals = vertex_normals(vertices, all_faces)
    light = 0.25 + 0.35 * np.abs(normals[:, 2]) + 0.4 * (normals @ _TO_LIGHT_CAM).clip(0)
    colours = np.repeat([person_colour(i) for i in range(len(vertices_cam))], count, 0)

    fragments = rasterise(vertices, all_faces, to_canvas @ intrinsics, *size)
    canvas = np.zeros((size[0] * size[1], 4), np.uint8)
    canvas[fragments.pixels, :3] = fragments.interpolate(255 * colours * light[:, None])
    canvas[fragments.pixels, 3] = round(255 * opacity)
    layer = Image.fromarray(canvas.reshape(size[1], size[0], 4))
    layer = layer.resize((width, height), Image.Resampling.BILINEAR)
    result = Image.fromarray(image)
    result.paste(layer, mask=layer)
    return np.array(result)


def draw_skeletons(
    image: np.ndarray,
    keypoints: Arrays,
    shown: Arrays,
    links: Sequence[tuple[int, int]],
) -> np.ndarray:
    """A copy of the picture with each person's keypoints (K, 2) where ``shown`` (K,) is true."""
    image = image.copy()
    thickness = max(1, round(max(image.shape) / 300))
    for person, (points, visible) in enumerate(zip(keypoints, shown, strict=True)):
        colour, pixels = (255 * person_colour(person)).tolist(), points.round().astype(int)
        for a, b in links:
            if visible[a] and visible[b]:
                cv2.line(
                    image, pixels[a].tolist(), pixels[b].tolist(), colour, thickness, cv2.LINE_AA
                )
        for pixel in pixels[visible]:
            cv2.circle(image, pixel.tolist(), thickness + 1, (255, 80, 60), -1, cv2.LINE_AA)
    return image
