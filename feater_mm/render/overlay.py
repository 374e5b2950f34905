"""Draw meshes and keypoints over a picture. Pictures are RGB, (H, W, 3), uint8."""

import colorsys
from collections.abc import Sequence

import cv2
import numpy as np

from feater_mm.render.raster import rasterise, vertex_normals

Arrays = Sequence[np.ndarray] | np.ndarray  # one entry per person

_MAX_CANVAS = 2048  # pixels a side; bounds the time and memory for large pictures
_SMALL_AREA = 400_000  # pixels
_SHOWN_FROM_SCORE = 0.3
_TO_LIGHT_CAM = np.array([-0.3, -0.5, -0.81])


def person_colour(index: int) -> np.ndarray:
    """A pale RGB colour in [0, 1]. Golden-ratio steps keep any number of hues apart."""
    return np.array(colorsys.hsv_to_rgb((0.56 + 0.618034 * index) % 1, 0.45, 1.0))


def from_the_side(vertices_cam: np.ndarray, pivot_cam: np.ndarray) -> np.ndarray:
    """Turn points a quarter about the vertical through the pivot, and centre that in the view."""
    return (vertices_cam - pivot_cam)[..., ::-1] * (1, 1, -1) + (0, 0, 1.15 * pivot_cam[2])


def draw_meshes(
    image: np.ndarray,
    vertices_cam: Arrays,
    faces: np.ndarray,
    intrinsics: np.ndarray,
    opacity: float = 0.9,
    ids: Sequence[int] | None = None,
) -> np.ndarray:
    """A copy of the picture with one mesh per person. Nearer surfaces hide farther ones."""
    image = image.copy()
    if not len(vertices_cam):
        return image
    vertices = np.concatenate(vertices_cam)
    pixels = (vertices @ intrinsics[:2].T) / vertices[:, 2:].clip(1e-3)
    corners = np.nan_to_num([pixels.min(0) - 1, pixels.max(0) + 2]).clip(0, image.shape[1::-1])
    (left, top), (right, bottom) = corners.astype(int)
    region = image[top:bottom, left:right]  # Only the part that the meshes cover is drawn.
    if not region.size:
        return image
    height, width = region.shape[:2]
    # Small people are drawn larger, for smooth edges.
    zoom = min(2 if width * height < _SMALL_AREA else 1, _MAX_CANVAS / max(width, height))
    size = max(round(width * zoom), 1), max(round(height * zoom), 1)
    sx, sy = size[0] / width, size[1] / height
    to_canvas = np.array(
        [[sx, 0, (sx - 1) / 2 - sx * left], [0, sy, (sy - 1) / 2 - sy * top], [0, 0, 1]]
    )

    count = len(vertices_cam[0])
    all_faces = np.concatenate([faces + count * i for i in range(len(vertices_cam))])
    normals = vertex_normals(vertices, all_faces)
    light = 0.25 + 0.35 * np.abs(normals[:, 2]) + 0.4 * (normals @ _TO_LIGHT_CAM).clip(0)
    colours = np.repeat([person_colour(i) for i in ids or range(len(vertices_cam))], count, 0)

    fragments = rasterise(vertices, all_faces, to_canvas @ intrinsics, *size)
    canvas = np.zeros((size[0] * size[1], 4), np.uint8)
    # Colours are multiplied by their opacity, so that resizing leaves no dark rim.
    shades = 255 * opacity * np.column_stack([colours * light[:, None], np.ones(len(light))])
    drawn = fragments.interpolate(shades + 0.5).astype(np.uint8)
    canvas.view(np.uint32)[fragments.pixels, 0] = drawn.view(np.uint32)[:, 0]  # a pixel at a time
    layer = cv2.resize(canvas.reshape(size[1], size[0], 4), (width, height))
    behind = cv2.multiply(
        region, cv2.cvtColor(255 - layer[..., 3], cv2.COLOR_GRAY2RGB), scale=1 / 255
    )
    region[:] = cv2.add(behind, cv2.cvtColor(layer, cv2.COLOR_RGBA2RGB))
    return image


def draw_skeletons(
    image: np.ndarray,
    keypoints: Arrays,
    scores: Arrays,
    links: Sequence[tuple[int, int]],
    ids: Sequence[int] | None = None,
) -> np.ndarray:
    """A copy of the picture with each person's keypoints (K, 2) whose scores (K,) are not low."""
    image = image.copy()
    thickness = max(1, round(max(image.shape) / 300))
    for person, points, sure in zip(ids or range(len(keypoints)), keypoints, scores, strict=True):
        visible = sure > _SHOWN_FROM_SCORE
        colour, pixels = (255 * person_colour(person)).tolist(), points.round().astype(int)
        for a, b in links:
            if visible[a] and visible[b]:
                cv2.line(
                    image, pixels[a].tolist(), pixels[b].tolist(), colour, thickness, cv2.LINE_AA
                )
        for pixel in pixels[visible]:
            cv2.circle(image, pixel.tolist(), thickness + 1, (255, 80, 60), -1, cv2.LINE_AA)
    return image


def draw_label(image: np.ndarray, person: int, place: tuple[float, float]) -> None:
    """Write a person's id on their colour, above a pixel and within the picture. In place."""
    scale, text = max(max(image.shape) / 1600, 0.4), str(person)
    thickness, pad = max(round(2 * scale), 1), round(6 * scale)
    size = np.add(cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, thickness)[0], 2 * pad)
    corner = np.minimum(np.subtract(place, size * (0.5, 1)), image.shape[1::-1] - size).clip(0)
    (left, top), (width, height) = corner.astype(int).tolist(), size.tolist()
    image[top : top + height, left : left + width] = 255 * person_colour(person)
    origin = left + pad, top + height - pad
    cv2.putText(
        image, text, origin, cv2.FONT_HERSHEY_SIMPLEX, scale, (0, 0, 0), thickness, cv2.LINE_AA
    )
