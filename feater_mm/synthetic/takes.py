"""Film a captured motion with a fixed or a panning camera, and keep the truth."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import torch

from feater_mm.body import Body
from feater_mm.geometry.skeleton import NUM_BETAS, POINT
from feater_mm.structures.camera import Camera
from feater_mm.synthetic.mocap import Motion
from feater_mm.synthetic.scene import SceneRenderer

_FEET = [POINT[f"{side}_{part}"] for side in ("left", "right") for part in ("heel", "foot")]
_SCALES = np.arange(0.7, 1.4, 0.005)
_UP = np.array([0, 1.0, 0])


@dataclass(frozen=True, eq=False)
class Take:
    """The body of mean shape, moving in a world with y up and its floor at y = 0."""

    body: Body
    times: np.ndarray  # (F,)
    rotations: np.ndarray  # (F, 24, 3, 3) local
    pelvises: np.ndarray  # (F, 3)

    @classmethod
    def of(cls, motion: Motion, body: Body, rate: float, every: int = 1) -> Take:
        """A capture at ``rate`` frames a second, with its path scaled to this body's legs."""
        rotations, path = (part[::every].numpy() for part in motion)
        take = cls(body, np.arange(len(path)) * every / rate, rotations, np.zeros(path.shape))
        feet = take.points()[:, _FEET]
        # The scale at which the slowest foot slides least.
        moves = _SCALES[:, None, None, None] * np.diff(path, axis=0)[:, None]
        slides = np.linalg.norm(np.diff(feet, axis=0) + moves, axis=3).min(2)
        path = (path - path.mean(0)) * _SCALES[np.sqrt(slides).mean(1).argmin()]
        rest = body.point_template[_FEET, 1].numpy() - float(body.template[:, 1].min())
        soles = (feet[..., 1] - rest).min(1) + path[:, 1]
        return cls(body, take.times, rotations, path - np.percentile(soles, 30) * _UP)

    @property
    def stature(self) -> float:
        """The body's height."""
        return float(np.ptp(self.body.template[:, 1].numpy()))

    def points(self) -> np.ndarray:
        """The body's points (F, P, 3)."""
        betas = torch.zeros(len(self.times), NUM_BETAS)
        about = self.body.pose_points(torch.tensor(self.rotations, dtype=torch.float32), betas)
        return about.numpy() + self.pelvises[:, None]

    def poses_of_camera(self, place: np.ndarray, pans: bool = False) -> np.ndarray:
        """``world_from_cam`` (F, 4, 4) of a camera at ``place``, (3,) or (F, 3).

        It looks at the middle of the path, or with ``pans`` at the person, as a tripod's head does.
        """
        aims = self.pelvises if pans else np.tile(self.pelvises.mean(0), (len(self.times), 1))
        forward = aims * (1, 0, 1) + self.pelvises[:, 1].mean() * _UP - place
        right = np.cross(forward, _UP)
        axes = np.stack([right, np.cross(forward, right), forward], 2)
        poses = np.tile(np.eye(4), (len(self.times), 1, 1))
        poses[:, :3, :3], poses[:, :3, 3] = (
            axes / np.linalg.norm(axes, axis=1, keepdims=True),
            place,
        )
        return poses

    def film(
        self, camera: Camera, renderer: SceneRenderer, panorama: np.ndarray, seed: int
    ) -> Iterator[np.ndarray]:
        """RGB frames, before an equirectangular ``panorama``. The seed chooses the clothes."""
        assert camera.world_from_cam is not None
        pixels = np.dstack([*np.meshgrid(*map(np.arange, camera.size)), np.ones(camera.size[::-1])])
        rays = (pixels @ np.linalg.inv(camera.intrinsics).T).astype(np.float32)
        shown = np.zeros((4, 4))
        for rotations, pelvis, pose in zip(
            self.rotations, self.pelvises, camera.world_from_cam, strict=True
        ):
            if not np.array_equal(pose, shown):
                backdrop, shown = _view(panorama, rays @ pose[:3, :3].T.astype(np.float32)), pose
            posed = self.body(torch.tensor(rotations)[None].float(), torch.zeros(1, NUM_BETAS))
            skin = (posed.vertices.numpy() + pelvis - pose[:3, 3]) @ pose[:3, :3]
            canvas = backdrop.copy()
            renderer.draw_people(
                np.random.default_rng(seed), canvas, skin.astype(np.float32), camera.intrinsics
            )
            yield cv2.convertScaleAbs(cv2.GaussianBlur(canvas, (3, 3), 0.6).clip(0), alpha=255)


def _view(panorama: np.ndarray, rays: np.ndarray) -> np.ndarray:
    (height, width), (x, y, z) = panorama.shape[:2], np.moveaxis(rays, 2, 0)
    columns = (np.arctan2(x, -z) / (2 * np.pi) + 0.5) * width
    rows = (0.5 - np.arctan2(y, np.hypot(x, z)) / np.pi) * height
    seen = cv2.remap(panorama, columns, rows, cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP)
    return seen * np.float32(1 / 255)
