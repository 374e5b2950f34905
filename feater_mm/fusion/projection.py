"""A fused clip as each of its cameras sees it."""

from dataclasses import replace

import numpy as np

from feater_mm.fusion.rays import neighbours, pose_of
from feater_mm.geometry.skeleton import LIMB_NAMES, POINT
from feater_mm.motion.actor import visibility
from feater_mm.structures.clip import Clip
from feater_mm.structures.track import Poses, Track

# Photos are labelled with hips that are not the joints.
_COMPARED = [name for name in LIMB_NAMES if not name.endswith("hip")]


def _in_view(clip: Clip, track: Track, view: int) -> Poses:
    return clip.in_world(track).transformed(np.linalg.inv(pose_of(clip.cameras[view])))


def with_projections(clip: Clip) -> Clip:
    """With each camera's reprojection error, and the fit's keypoints where it missed a person."""
    tracks, cameras = list(clip.tracks), []
    columns = [clip.model.point_names.index(name) for name in _COMPARED]
    shown_by = [POINT.get(name, POINT["head"]) for name in clip.model.keypoint_names]
    for view, camera in enumerate(clip.cameras):
        total = count = 0.0
        for at, track in enumerate(tracks):
            pixels, seen = (
                camera.pixels_of(_in_view(clip, track, view).joints),
                track.observations[view],
            )
            errors = pixels[:, [POINT[name] for name in _COMPARED]] - seen.points_img[:, columns]
            weights = visibility(seen, camera)[:, columns]
            total += (np.linalg.norm(errors, axis=2) * weights).sum()
            count += weights.sum()

            missed, box, keypoints = seen.score == 0, seen.box.copy(), seen.keypoints.copy()
            box[missed] = np.hstack([pixels.min(1), pixels.max(1)])[missed]
            face = np.array(shown_by) >= pixels.shape[1]
            keypoints[missed] = pixels[missed][:, np.where(face, POINT["head"], shown_by)]
            observations = list(track.observations)
            observations[view] = replace(seen, box=box, keypoints=keypoints)
            tracks[at] = replace(track, observations=tuple(observations))
        error = round(float(total / count), 2) if count else None
        cameras.append(replace(camera, reprojection_error=error))
    return replace(clip, cameras=tuple(cameras), tracks=tuple(tracks))


def view_of(clip: Clip, view: int, raw: Clip) -> Clip:
    """The fused people in one camera alone, in those frames of its ``raw`` clip that they span."""
    camera, half = clip.cameras[view], clip.frame_time / 2
    times = raw.times - camera.time_offset
    kept = (times > clip.times[0] - half) & (times < clip.times[-1] + half)
    before, after, way = neighbours(clip.times, times[kept])
    nearest, tracks = np.where(way < 0.5, before, after), []
    for track in clip.tracks:
        poses = _in_view(clip, track, view)
        own = replace(track, observations=(track.observations[view],), poses=poses)
        pixels = camera.pixels_of(poses.joints)
        inside = np.any(((pixels >= 0) & (pixels < camera.size)).all(2), 1)
        shown = track.frames[inside & (poses.joints[..., 2].min(1) > 0)]
        if len(frames := np.flatnonzero(np.isin(nearest, shown))):
            rows = np.searchsorted(track.frames, nearest[frames])
            tracks.append(replace(own[rows], frames=frames))
    camera = replace(camera, world_from_cam=np.asarray(camera.world_from_cam)[nearest])
    frames_of_raw = {"indices": raw.indices[kept], "times": raw.times[kept]}
    return replace(clip, cameras=(camera,), tracks=tuple(tracks), **frames_of_raw)
