"""Photograph a synthetic person: camera, light, background, bystander and occluder."""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from feater_mm.body import Body
from feater_mm.geometry.camera import pinhole, project
from feater_mm.geometry.rotations import swing
from feater_mm.geometry.skeleton import POINT
from feater_mm.render.raster import Fragments, rasterise, vertex_normals
from feater_mm.synthetic.photos import Photos
from feater_mm.synthetic.poses import PoseSampler
from feater_mm.synthetic.wardrobe import Outfit, Wardrobe

IMAGE_SIZE = 256
_CANVAS = 352  # drawn larger, for smooth edges
_SHADOW_MAP = 160
_POSE_BLOCK = 64
_UPPER_BODY = [POINT[name] for name in ("head_top", "left_shoulder", "right_shoulder", "spine2")]


class Labels(NamedTuple):
    """The exact truth of one picture. The mesh is the body posed so, moved to the pelvis."""

    bbox: np.ndarray  # (4,) corners around the part in the picture
    points_cam: np.ndarray  # (P, 3)
    intrinsics: np.ndarray  # (3, 3)
    rotations: np.ndarray  # (24, 3, 3)
    betas: np.ndarray  # (10,)
    twists: np.ndarray  # (23, 2)
    visible: np.ndarray  # (P,) 1 unless something in the picture hides the point


class SceneRenderer:
    """Makes one labelled picture per seed."""

    def __init__(self, body: Body, poses: PoseSampler, photos: Photos) -> None:
        self.body, self.poses, self.photos = body, poses, photos
        self.wardrobe = Wardrobe(body, photos)
        # How far behind the nearest surface a visible point can lie: its own flesh, and clothes.
        to_skin = torch.cdist(body.point_template, body.template).amin(1).numpy()
        self.own_depth = 2.5 * to_skin + 0.04
        self._drawn: dict[int, tuple[Tensor, Tensor]] = {}

    def __call__(self, seed: int) -> tuple[np.ndarray, Labels]:
        """An RGB picture (256, 256, 3) and its labels."""
        rng = np.random.default_rng(seed)
        rotations, betas = self._people(seed, 2 if rng.random() < 0.3 else 1)
        vertices, points = (array.numpy() for array in self.body(rotations, betas))
        close_up = rng.random() < 0.25
        pelvis, focal = _aim(rng, vertices[0], points[0], close_up)
        vertices += pelvis
        # A bystander stands to one side, and more often behind.
        vertices[1:] += (rng.choice([-1, 1]) * rng.uniform(0.35, 0.8), 0, rng.uniform(-0.3, 1.5))

        canvas = self.photos.patch(rng, _CANVAS)
        lens = pinhole(focal * _CANVAS, _CANVAS, _CANVAS)
        depths = self.draw_people(rng, canvas, vertices, lens.numpy())
        if rng.random() < 0.2:
            depths[self._draw_occluder(rng, canvas)] = 0
        points_cam = points[0] + pelvis
        pixels = project(torch.from_numpy(points_cam), lens).round().numpy()
        columns, rows = pixels.clip(0, _CANVAS - 1).astype(int).T
        visible = points_cam[:, 2] - depths[rows, columns] < self.own_depth

        intrinsics = pinhole(focal * IMAGE_SIZE, IMAGE_SIZE, IMAGE_SIZE)
        outline = project(torch.from_numpy(vertices[0]), intrinsics).numpy()
        margin = 0 if not close_up else rng.uniform(0, 0.1) * IMAGE_SIZE
        inside = outline[((outline >= 0) & (outline <= IMAGE_SIZE - 1 - margin)).all(1)]
        image = _develop(rng, canvas)
        if close_up:  # Photos end where the person is cut off.
            image[IMAGE_SIZE - round(margin) :] = 0
        return image, Labels(
            np.concatenate([inside.min(0), inside.max(0)]),
            points_cam,
            intrinsics.numpy(),
            rotations[0].numpy(),
            betas[0].numpy(),
            self.body.twists(rotations, betas)[0].numpy(),
            visible,
        )

    def _people(self, seed: int, count: int) -> tuple[Tensor, Tensor]:
        """One or two people's rotations and betas. Drawing them alone takes as long as a block."""
        block, offset = divmod(seed, _POSE_BLOCK)
        if block not in self._drawn:
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(block)
                self._drawn = {block: self.poses(2 * _POSE_BLOCK)}
        rotations, betas = (part[offset::_POSE_BLOCK][:count] for part in self._drawn[block])
        return rotations, betas

    def draw_people(
        self,
        rng: np.random.Generator,
        canvas: np.ndarray,
        skins: np.ndarray,
        intrinsics: np.ndarray,
    ) -> np.ndarray:
        """Dress and light meshes ``skins`` (N, V, 3) on a float RGB canvas. Returns its depths."""
        count = skins.shape[1]
        faces = np.concatenate([self.body.faces + count * i for i in range(len(skins))])
        outfits = [self.wardrobe(rng) for _ in skins]
        normals = vertex_normals(skins.reshape(-1, 3), faces)
        thickness = np.concatenate([outfit.thickness for outfit in outfits])
        vertices = skins.reshape(-1, 3) + normals * thickness[:, None]
        fragments = rasterise(vertices, faces, intrinsics, *canvas.shape[1::-1])

        albedo = np.empty((len(fragments.pixels), 3), np.float32)
        for person, outfit in enumerate(outfits):
            own = fragments.corners[:, 0] // count == person
            part = Fragments(
                fragments.pixels[own], fragments.corners[own] % count, fragments.weights[own]
            )
            albedo[own] = _albedo(rng, outfit, part, self.wardrobe.rest)
        ambient = np.array(cv2.mean(canvas)[:3])
        tint = 0.75 + 0.25 * ambient / (ambient.mean() + 1e-3)
        light = fragments.interpolate(_light(rng, vertices, normals, faces) * tint)
        canvas.reshape(-1, 3)[fragments.pixels] = albedo * light
        depths = np.full(canvas.shape[:2], np.inf, np.float32)
        depths.flat[fragments.pixels] = fragments.interpolate(vertices[:, 2:])
        return depths

    def _draw_occluder(self, rng: np.random.Generator, canvas: np.ndarray) -> np.ndarray:
        centre = rng.uniform((0.2, 0.45), (0.8, 0.95))
        corners = (centre + rng.normal(0, rng.uniform(0.04, 0.17, 2), (6, 2))) * _CANVAS
        mask = np.zeros(canvas.shape[:2], np.uint8)
        cv2.fillConvexPoly(mask, cv2.convexHull(corners.astype(np.int32)), (1,))
        cv2.copyTo(self.photos.patch(rng, _CANVAS), mask, canvas)
        return mask > 0


def _aim(
    rng: np.random.Generator, vertices: np.ndarray, points: np.ndarray, close_up: bool
) -> tuple[np.ndarray, float]:
    """Where the pelvis is in the camera, and the focal length in picture widths."""
    framed = vertices
    if close_up:
        lowest = points[_UPPER_BODY, 1].max() + rng.uniform(-0.05, 0.65)
        framed = vertices[vertices[:, 1] < lowest]
    low, high = framed.min(0), framed.max(0)
    extent = (high - low)[:2].max() * (
        rng.uniform(1.08, 1.25) if close_up else rng.uniform(1.3, 1.5)
    )
    focal = np.exp(rng.uniform(np.log(1.1), np.log(5)))
    pelvis = (0, 0, focal * extent + 0.2) - (low + high) / 2
    if close_up:
        pelvis[1] = extent / 2 - high[1]
    return pelvis.astype(np.float32), float(focal)


def _tiled(pattern: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
    rows, columns = (coordinates.astype(int) % len(pattern)).T
    return pattern[rows, columns]


def _albedo(
    rng: np.random.Generator, outfit: Outfit, fragments: Fragments, rest: np.ndarray
) -> np.ndarray:
    values = np.column_stack([outfit.colours, outfit.printed, outfit.creased, rest])
    colours, printed, creased, at = np.split(fragments.interpolate(values), [3, 4, 5], 1)
    flat = np.column_stack([-at[:, 1], at[:, 0] + 0.6 * at[:, 2]]) + 2
    colours += printed * (_tiled(outfit.print, flat * outfit.print_scale) - colours)
    noise = rng.normal(0, rng.uniform(0.03, 0.16), rng.integers(12, 48, 2)).astype(np.float32)
    creases = cv2.resize(noise, (256, 256), interpolation=cv2.INTER_CUBIC)
    folds = _tiled(creases, (flat + 0.3 * flat[:, ::-1]) * 350)[:, None]
    return colours * (1 + folds * (0.2 + 0.8 * creased)) + 0.08 * folds * creased


def _light(
    rng: np.random.Generator, vertices: np.ndarray, normals: np.ndarray, faces: np.ndarray
) -> np.ndarray:
    """The light (V, 3) on each vertex, from the sky and from one lamp that casts shadows."""
    to_lamp = rng.normal((0, -0.7, -0.6), 0.55)
    to_lamp /= np.linalg.norm(to_lamp)
    lamp_axes = swing(
        torch.tensor(-to_lamp), torch.tensor([0, 0, 1.0], dtype=torch.float64)
    ).numpy()
    from_lamp = (vertices - vertices.mean(0)) @ lamp_axes.T + (0, 0, 10)
    intrinsics = pinhole(4.0 * _SHADOW_MAP, _SHADOW_MAP, _SHADOW_MAP)
    seen = rasterise(from_lamp, faces, intrinsics.numpy(), _SHADOW_MAP, _SHADOW_MAP)
    nearest = np.full(_SHADOW_MAP**2, np.inf)
    nearest[seen.pixels] = seen.interpolate(from_lamp[:, 2:])[:, 0]
    pixels = project(torch.from_numpy(from_lamp).float(), intrinsics).round().numpy()
    columns, rows = pixels.clip(0, _SHADOW_MAP - 1).astype(int).T
    lit = from_lamp[:, 2] < nearest[rows * _SHADOW_MAP + columns] + 0.05

    lamp = (normals @ to_lamp).clip(0) * lit * rng.uniform(0.1, 0.8)
    sky = (0.75 - 0.2 * normals[:, 1] - 0.2 * normals[:, 2]) * rng.uniform(0.4, 0.95)
    return lamp[:, None] * rng.normal(1, 0.05, 3) + sky[:, None]


def _develop(rng: np.random.Generator, canvas: np.ndarray) -> np.ndarray:
    """Add a lens's blur and a sensor's noise."""
    blurred = cv2.GaussianBlur(canvas, (5, 5), rng.uniform(0.3, 1.3))
    image: np.ndarray = cv2.resize(blurred, (IMAGE_SIZE, IMAGE_SIZE))
    image += rng.standard_normal(image.shape, np.float32) * rng.uniform(0, 0.02)
    return (255 * image.clip(0, 1)).astype(np.uint8)
