"""Score angles, strides and the fusion of cameras (docs/measurements.md, docs/cameras.md)."""

import pickle
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations

import numpy as np
import torch
from score_motion import Row, Scorer, run

from feater_mm.biomechanics.angles import joint_angles
from feater_mm.biomechanics.measurements import MARKERS, Measurements, measure
from feater_mm.biomechanics.strides import Stride
from feater_mm.fusion.calibration import cameras_for
from feater_mm.fusion.fuse import fuse
from feater_mm.fusion.rays import pose_of, triangulate
from feater_mm.fusion.sides import rays_to
from feater_mm.geometry.skeleton import NUM_POINTS, POINT, point_of_keypoint, with_hips_as_labelled
from feater_mm.motion.figure import SIDES
from feater_mm.motion.measures import aligned
from feater_mm.motion.steps import refine
from feater_mm.structures.camera import Camera
from feater_mm.structures.clip import Clip
from feater_mm.structures.track import Track
from feater_mm.synthetic.takes import Take

_PARTS = ("shoulder", "elbow", "wrist", "knee", "ankle")
_JOINTS = [f"{side}_{part}" for part in _PARTS for side in SIDES]
_CUT = 20  # frames


def _main_person(clip: Clip) -> Track:
    return max(clip.tracks, key=lambda t: np.diff(t.observations[0].box[:, 1::2]).sum())


def _joints(clip: Clip) -> np.ndarray:
    """The main person's (F, 10, 3), with NaN in the frames that lack them."""
    track, joints = _main_person(clip), np.full((len(clip.times), len(_JOINTS), 3), np.nan)
    joints[track.frames] = clip.in_world(track).joints[:, [POINT[name] for name in _JOINTS]]
    return joints


def _millimetres(a: np.ndarray, b: np.ndarray) -> float:
    return 1000 * float(np.nanmean(np.linalg.norm(a - b, axis=-1)))


def _without_start(clip: Clip) -> Clip:
    parts = (track[track.frames >= _CUT] for track in clip.tracks)
    tracks = tuple(replace(part, frames=part.frames - _CUT) for part in parts if len(part))
    times = clip.times[_CUT:] - clip.times[_CUT]
    return replace(clip, indices=clip.indices[:-_CUT], times=times, tracks=tracks)


class MeasurementScorer(Scorer):
    """The reference's rows start at the videos' second frame."""

    def views(self, scene: str = "one_person") -> tuple[list[Clip], list[Camera]]:
        """The four raw clips, and their cameras."""
        folder, kept = self.data / "four_cameras", self.kept / f"{scene}_views.pickle"
        videos = sorted((folder / scene).glob("*.mp4"))
        cameras = cameras_for(videos, folder / "cameras.toml")
        if not kept.exists():
            clips = self.inferencer.views(videos, cameras)
            bare = [replace(clip, model=replace(clip.model, body=None)) for clip in clips]
            kept.write_bytes(pickle.dumps(bare))
        clips = pickle.loads(kept.read_bytes())
        return [replace(c, model=replace(c.model, body=self.body)) for c in clips], cameras

    @cached_property
    def fused(self) -> Clip:
        return fuse(*self.views())

    @cached_property
    def ideal(self) -> Clip:
        """Fused from the reference's own markers, as the cameras see them: the method's error."""
        clips, cameras = self.views()
        names = [*_JOINTS, "nose"]
        names += [f"{side}_{part}" for part in ("hip", "heel", "big_toe") for side in SIDES]
        markers = self.marked(names)[..., [2, 0, 1]]
        columns = [point_of_keypoint(name) or 0 for name in names]
        for at, (clip, camera) in enumerate(zip(clips, cameras, strict=True)):
            track, pose = _main_person(clip), pose_of(camera)
            in_cam = (markers[(track.frames - 1).clip(0)] - pose[:3, 3]) @ pose[:3, :3]
            pixels, scores = (
                np.zeros((len(track), NUM_POINTS, 2)),
                np.zeros((len(track), NUM_POINTS)),
            )
            pixels[:, columns], scores[:, columns] = camera.pixels_of(in_cam), 1
            seen = replace(track.observations[0], points_img=pixels, point_scores=scores)
            clips[at] = replace(clip, tracks=(replace(track, observations=(seen,)),))
        return fuse(clips, cameras)

    def marked(self, names: Sequence[str]) -> np.ndarray:
        """The reference's markers (F, N, 3) for these of our points."""
        lines = (self.data / "four_cameras/one_person.trc").read_text().splitlines()
        markers = np.loadtxt(lines[5:-1])[:, 2:].reshape(len(lines) - 6, -1, 3)
        own = [MARKERS.get(marker) for marker in lines[3].split()[2:]]
        return markers[:, [own.index(name) for name in names]]

    def _against_markers(self, views: str, clip: Clip) -> Row:
        track, knees = _main_person(clip), []
        track = track[track.frames > 0]
        angles, rows = measure(clip, track).angles, track.frames - 1
        for side in SIDES:
            leg = self.marked([f"{side}_{part}" for part in ("hip", "knee", "ankle")])
            thigh, shin = np.diff(leg, axis=1).swapaxes(0, 1)
            bend = np.arctan2(np.linalg.norm(np.cross(thigh, shin), axis=1), (thigh * shin).sum(1))
            knees.append(angles[f"{side}_knee_flexion"] - np.degrees(bend)[rows])
        found, true = _joints(clip)[track.frames], self.marked(_JOINTS)[rows]
        return {
            "views": views,
            "joints (mm)": _millimetres(found, true) if len(clip.cameras) > 1 else "",
            "aligned and scaled (mm)": _millimetres(aligned(found, true, scaled=True), true),
            "knee (deg)": np.nanmean(np.abs(knees)),
            "largest offset (frames)": max(abs(c.time_offset) for c in clip.cameras) * 60,
        }

    def fusion(self) -> Iterator[Row]:
        """All four cameras, each pair, and each alone, against the reference's markers."""
        clips, cameras = self.views()
        yield (row := self._against_markers("all", self.fused))
        seen = _main_person(self.fused).observations
        rays, weights = rays_to(_JOINTS, seen, self.fused.cameras, self.fused.model)
        origins = np.array([pose_of(camera)[:3, 3] for camera in self.fused.cameras])
        plain = _millimetres(triangulate(origins, rays, weights)[0][1:], self.marked(_JOINTS))
        yield dict.fromkeys(row, "") | {"views": "all, triangulated only", "joints (mm)": plain}
        yield self._against_markers("all, the reference's points", self.ideal)
        for a, b in combinations(range(len(clips)), 2):
            pair = fuse([clips[a], clips[b]], [cameras[a], cameras[b]])
            yield self._against_markers(f"{cameras[a].name} + {cameras[b].name}", pair)
        for clip, camera in zip(clips, cameras, strict=True):
            yield self._against_markers(camera.name, refine(clip))

    def cut(self) -> Iterator[Row]:
        """Each camera's raw clip in turn without its first frames."""
        clips, cameras = self.views()
        for at, camera in enumerate(cameras):
            clip = fuse([*clips[:at], _without_start(clips[at]), *clips[at + 1 :]], cameras)
            offset = clip.cameras[at].time_offset if at else -clip.cameras[1].time_offset
            change = _millimetres(_joints(clip), _joints(self.fused)[-len(clip.times) :])
            yield {"cut": camera.name, "offset (frames)": offset * 60, "change (mm)": change}

    def people(self) -> Iterator[Row]:
        """The tracks of the scene with two people in front and a bystander."""
        clip = fuse(*self.views("several_people"))
        for track in clip.tracks:
            yield {
                "track": str(track.track_id),
                "frames": str(len(track)),
                "in each view": " ".join(str((o.score > 0).sum()) for o in track.observations),
            }

    def opensim(self) -> Iterator[Row]:
        """The fused angles against OpenSim's, whose pelvis has another zero."""
        path = self.data / "four_cameras/one_person.mot"
        theirs = np.genfromtxt(
            path.read_text().partition("endheader\n")[2].splitlines(), names=True
        )
        for name in ("knee_flexion", "hip_flexion", "hip_adduction", "hip_rotation"):
            for side in SIDES:
                true = theirs[f"{name.replace('knee_flexion', 'knee_angle')}_{side[0]}"]
                row = {"angle": f"{side}_{name}", "their range (deg)": np.ptp(true)}
                for points, clip in (("network", self.fused), ("reference", self.ideal)):
                    track = _main_person(clip)
                    ours = measure(clip, track).angles[f"{side}_{name}"]
                    kept = ~np.isnan(ours) & (track.frames > 0)
                    pair = ours[kept], true[track.frames[kept] - 1]
                    row[f"{points}'s points: r"] = np.corrcoef(*pair)[0, 1]
                    row[f"{points}'s: bias"] = np.subtract(*pair).mean()
                yield row

    def gait(self) -> Iterator[Row]:
        """Captures from the side, given the height. Exact points show the method's own error."""
        for name, view, take, camera, video in self.rendered():
            if view != "side" or name == "jump":
                continue
            raw, _ = self.raw(video, camera.focal)
            for points, own in (("network", raw), ("exact", _with_exact_points(raw, take, camera))):
                clip = refine(own, height=take.stature)
                track = _main_person(clip)
                yield {"motion": name, "points": points, **_gait(measure(clip, track), track, take)}


def _with_exact_points(raw: Clip, take: Take, camera: Camera) -> Clip:
    """The network's 3D poses stay."""
    track, pose = _main_person(raw), pose_of(camera)
    true = with_hips_as_labelled(torch.tensor(take.points()[track.frames])).numpy()
    seen = track.observations[0]
    pixels = camera.pixels_of((true - pose[:3, 3]) @ pose[:3, :3]).astype(np.float32)
    scores = np.broadcast_to(seen.point_scores.max(0), seen.point_scores.shape).copy()
    seen = replace(seen, points_img=pixels, point_scores=scores)
    return replace(raw, tracks=(replace(track, observations=(seen,)),))


def _true_stride(stride: Stride, take: Take) -> tuple[float, float]:
    """The distance between the places where the true ankle rests, and the true pelvis's speed."""
    ankle = take.points()[:, POINT[f"{stride.side}_ankle"], ::2]
    speeds, stands = np.linalg.norm(np.gradient(ankle, axis=0), axis=1), []
    for time in (stride.start, stride.end):
        near = np.flatnonzero(np.abs(take.times - time - 0.15 * stride.time) < 0.3 * stride.time)
        stands.append(ankle[near[speeds[near].argmin()]])
    during = (take.times > stride.start - 1e-3) & (take.times < stride.end + 1e-3)
    travel = np.linalg.norm(np.subtract(*take.pelvises[during][[-1, 0], ::2]))
    return float(np.linalg.norm(stands[1] - stands[0])), travel / np.ptp(take.times[during])


def _gait(found: Measurements, track: Track, take: Take) -> Row:
    true = joint_angles(take.rotations[track.frames], take.body.point_template.numpy())
    errors = np.array([found.angles[k] - true[k] for k in true if "knee" in k])
    ratios = [np.divide((s.length, s.speed), _true_stride(s, take)) for s in found.strides]
    length, speed = 100 * np.abs(np.array(ratios or [np.full(2, np.nan)]) - 1).mean(0)
    return {
        "strides": str(len(found.strides)),
        "length (%)": length,
        "speed (%)": speed,
        "knee (deg)": np.nanmean(np.abs(errors)),
        "its bias": np.nanmean(errors),
        "seen (%)": 100 * np.isfinite(errors).mean(),
    }


if __name__ == "__main__":
    parts = ["fusion", "cut", "people", "opensim", "gait"]
    run(MeasurementScorer, __doc__, parts, parts)
