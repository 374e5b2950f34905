"""Several cameras around known motion, and their calibration file."""

from dataclasses import replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from feater_mm.geometry.distortion import Distortion
from feater_mm.structures.clip import Clip
from tests.clips import MODEL
from tests.takes import camera_for, track_of, with_seen

PLACES = (3.5, 1.4, 3), (-3, 2.2, 3.5), (-3.5, 1.2, -3), (2.5, 1.8, -4)
Z_UP = np.eye(4)[[2, 0, 1, 3]]  # from the world to a calibration's axes


def film(takes, count=3, lens=(0, 0, 0, 0), rows=None, axes=Z_UP, unit=1, noise=1.0):
    """Each camera's raw clip, of its own ``rows`` of the takes, and the cameras as calibrated."""
    clips, cameras = [], []
    for view, place in enumerate(PLACES[:count]):
        camera, tracks = camera_for(takes[0], place), []
        own = (rows or {}).get(view, slice(None))
        for at, take in enumerate(np.roll(takes, view)):  # Each view has its own ids.
            track = track_of(take, camera, 10 * view + at, noise, track_id=at)[own]
            seen = track.observations[0]
            bent = {k: _bent(getattr(seen, k), camera, lens) for k in ("points_img", "keypoints")}
            tracks.append(replace(with_seen(track, **bent), frames=np.arange(len(track))))
        times = takes[0].times[own] - takes[0].times[own][0]
        alone = replace(camera, world_from_cam=None)
        clips.append(Clip(MODEL, (alone,), np.arange(len(times)), times, tuple(tracks)))
        poses = axes @ camera.world_from_cam[:1]
        poses[:, :3, 3] *= unit
        calibrated = dict(world_from_cam=poses, name=f"cam_{view}", distortion=Distortion(lens))
        cameras.append(replace(camera, **calibrated))
    return clips, cameras


def _bent(pixels, camera, lens):
    rays = np.insert(pixels.reshape(-1, 2), 2, 1, 1) @ np.linalg.inv(camera.intrinsics).T
    found, _ = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), camera.intrinsics, np.array(lens))
    return found.reshape(pixels.shape)


def toml_of(cameras):
    tables = []
    for at, camera in enumerate(cameras):
        pose = np.linalg.inv(camera.world_from_cam[0])
        tables.append(
            f'[cam_{at}]\nname = "{camera.name}"\nsize = {list(camera.size)}\n'
            f"matrix = {camera.intrinsics.tolist()}\n"
            f"distortions = {list(camera.distortion.coefficients)}\n"
            f"rotation = {Rotation.from_matrix(pose[:3, :3]).as_rotvec().tolist()}\n"
            f"translation = {pose[:3, 3].tolist()}\n"
        )
    return "\n".join([*tables, "[metadata]\nadjusted = false\nerror = 0.0\n"])
