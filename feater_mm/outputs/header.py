"""What the JSON and the npz say about a clip besides its frames."""

from typing import Any

import numpy as np

from feater_mm.geometry.distortion import Distortion
from feater_mm.structures.camera import Camera
from feater_mm.structures.clip import Clip, ModelInfo

FORMAT_VERSION = 1
"""Added keys leave it as it is. ``reading`` supplies those that an earlier file lacks."""


def header_of(model: ModelInfo, camera: Camera, is_video: bool, source: str) -> dict[str, Any]:
    """Plain values. The source's mark comes early, where ``mark_in`` looks for it."""
    return {
        "format_version": FORMAT_VERSION,
        "source": source,
        "keypoint_names": model.keypoint_names,
        "joint_names": model.joint_names,
        "point_names": model.point_names,
        "links": [[int(a), int(b)] for a, b in model.links],
        "model": model.name,
        "is_video": is_video,
        "image_size": list(camera.size),
        "focal": camera.focal,
        "focal_source": camera.focal_source,
    }


def header_of_clip(clip: Clip) -> dict[str, Any]:
    """The same, with what is known only once the whole clip is."""
    return header_of(clip.model, clip.camera, clip.is_video, clip.source) | {
        "cuts": [int(clip.indices[at]) for at in clip.cuts],
        "in_place": any(track.travel is not None for track in clip.tracks),
        "slow_motion": clip.slow_motion,
        **({"cameras": list(map(_calibrated, clip.cameras))} if len(clip.cameras) > 1 else {}),
    }


def _calibrated(camera: Camera) -> dict[str, Any]:
    assert camera.world_from_cam is not None and camera.distortion is not None
    return {
        "name": camera.name,
        "image_size": list(camera.size),
        "intrinsics": camera.intrinsics.tolist(),
        "distortions": list(camera.distortion.coefficients),
        "fisheye": camera.distortion.fisheye,
        "world_from_cam": camera.world_from_cam[0].tolist(),
        "time_offset": camera.time_offset,
        "reprojection_error": camera.reprojection_error,
    }


def calibrated_camera(entry: dict[str, Any], frames: int) -> Camera:
    """One of a header's ``cameras``, for a clip of so many frames."""
    width, height = entry["image_size"]
    return Camera(
        (width, height),
        np.array(entry["intrinsics"], float),
        "calibration",
        np.tile(entry["world_from_cam"], (frames, 1, 1)),
        distortion=Distortion(tuple(entry["distortions"]), entry["fisheye"]),
        **{key: entry[key] for key in ("name", "time_offset", "reprojection_error")},
    )
