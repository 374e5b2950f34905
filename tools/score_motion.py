"""Score the fit of whole clips, on real videos and on rendered motion capture (docs/fit.md)."""

import argparse
import hashlib
import pickle
import resource
import time
import tomllib
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import median_filter
from scipy.spatial.transform import Rotation

from feater_mm import Inferencer, zoo
from feater_mm.body import Body
from feater_mm.errors import exit_on_input_error
from feater_mm.geometry.skeleton import NUM_ROTATIONS
from feater_mm.media.encoder import VideoEncoder
from feater_mm.media.images import read_image
from feater_mm.motion import measures
from feater_mm.motion.figure import both
from feater_mm.motion.filters import local_mean, rate_of, spans
from feater_mm.motion.steps import refine
from feater_mm.structures.camera import Camera
from feater_mm.structures.clip import Clip
from feater_mm.structures.recorder import record
from feater_mm.structures.track import Track
from feater_mm.synthetic.mocap import load_motions
from feater_mm.synthetic.photos import Photos
from feater_mm.synthetic.scene import SceneRenderer
from feater_mm.synthetic.takes import Take
from feater_mm.utils.tables import format_table

Row = dict[str, Any]

_LIMBS = ("Shoulder", "Elbow", "Wrist", "Knee", "Ankle")
_STILL = 0.15  # metres a second, of a reference that has its own noise
_MOTIONS = ("walk", "brisk walk", "run", "jump")
# Where the camera stands, whether it pans, and the panorama. The captures go along z.
_VIEWS = {
    "side": ((5.5, 1.3, 0), False, "empty_warehouse_01"),
    "front": ((0.4, 1.5, 6), False, "rooitou_park"),
    "behind, oblique": ((-4, 2.1, -4), False, "dancing_hall"),
    "panning": ((-4, 1.4, 0.5), True, "potsdamer_platz"),
}
_LENS = Camera.from_focal((960, 540), 960, "given")  # 16% longer than the one assumed


class Scorer:
    """Each part yields the rows of a table. The network sees each video once."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.data, self.body = args, args.data, Body()
        weights = Path(args.weights or zoo.find_model(args.model).require_weights())
        self.kept = args.work / hashlib.sha256(weights.read_bytes()).hexdigest()[:12]
        self.kept.mkdir(parents=True, exist_ok=True)
        self.seconds = np.zeros(2)  # of the processor: for the raw frames, and for the fit

    @cached_property
    def inferencer(self) -> Inferencer:
        inferencer = Inferencer(self.args.model, self.args.weights)
        inferencer.detector  # noqa: B018  (It loads outside the timings.)
        return inferencer

    def raw(self, video: Path, true_focal: float | None = None) -> tuple[Clip, float]:
        """A video's raw clip, and the seconds that it took."""
        focal = true_focal if self.args.true_focal else None
        kept = self.kept / f"{video.stem}{'_focal' * bool(focal)}.pickle"
        if not kept.exists():
            self.inferencer.focal, start = focal, time.process_time()
            clip = record(self.inferencer.video(video, smooth=False), self.inferencer.info)
            bare = replace(clip, model=replace(clip.model, body=None))
            kept.write_bytes(pickle.dumps((bare, time.process_time() - start)))
        clip, seconds = pickle.loads(kept.read_bytes())
        return replace(clip, model=replace(clip.model, body=self.body)), seconds

    def fitted(self, video: Path, focal: float | None = None, **options: Any) -> tuple[Clip, Track]:
        """The result, and its largest person."""
        (clip, seconds), start = self.raw(video, focal), time.process_time()
        clip = refine(clip, **options)
        self.seconds += seconds, time.process_time() - start
        return clip, max(clip.tracks, key=lambda t: np.diff(t.observations[0].box[:, 1::2]).sum())

    def cameras(self) -> Iterator[Row]:
        """Each of four cameras alone, against their triangulation."""
        folder = self.data / "four_cameras"
        lenses = tomllib.loads((folder / "cameras.toml").read_text())
        lines = (folder / "one_person.trc").read_text().splitlines()
        names = lines[3].split()[2:]
        markers = np.loadtxt(lines[5:])[:, 2:].reshape(-1, len(names), 3)[..., [2, 0, 1]]

        def marked(*parts: str) -> np.ndarray:
            return markers[:, [[names.index(side + part) for side in "LR"] for part in parts]]

        times = np.arange(len(markers)) / 60
        velocities = local_mean(times, rate_of(times, marked("Ankle", "BigToe")), 0.05)
        still = np.linalg.norm(velocities, axis=3).max(1) < _STILL
        for video in sorted((folder / "one_person").glob("*.mp4")):
            lens = lenses[video.stem]
            clip, track = self.fitted(video, lens["matrix"][0][0])
            track = track[track.frames > 0]  # The markers start at the second frame.
            joints = clip.in_world(track).joints[:, [both(part.lower()) for part in _LIMBS]]
            true = marked(*_LIMBS)[track.frames - 1]
            errors = np.linalg.norm(measures.aligned(joints, true, scaled=True) - true, axis=3)
            up = Rotation.from_rotvec(lens["rotation"]).apply([0, 0, 1])
            yield {
                "video": video.stem,
                "joints (mm)": 1000 * errors.mean(),
                "up (deg)": measures.tilt_error(clip, up),
                "focal / true": clip.camera.focal / lens["matrix"][0][0],
                **_feet(clip, track, still[track.frames - 1]),
            }

    def walk(self) -> Iterator[Row]:
        """A real walk from the side. The picture itself shows which feet are still, and where."""
        clip, track = self.fitted(self.data / "videos" / "walk.mp4")
        assert track.poses is not None
        times, seen = clip.times[track.frames], track.observations[0]
        metres = track.poses.joints[:, :1, 2:] / clip.camera.focal  # of a pixel
        feet = median_filter(seen.points_img[:, [both("ankle"), both("big_toe")]], (3, 1, 1, 1))
        speeds = np.linalg.norm(local_mean(times, rate_of(times, feet), 0.05), axis=3) * metres
        still = speeds.max(1) < _STILL
        ankles = clip.in_world(track).joints[:, both("ankle")]
        stances = [(r.start, foot, r) for foot in (0, 1) for r in spans(still[:, foot])]
        places = [
            (feet[rows, 0, foot, 0].mean() * metres.mean(), ankles[rows, foot, 0].mean())
            for _, foot, rows in sorted(stances)
        ]
        pictured, fitted = np.abs(np.diff(places, axis=0)).T
        strikes = sorted(
            (rows.start, foot, ankles[rows, foot, 0].mean())
            for foot in (0, 1)
            for rows in spans(np.asarray(track.contacts)[:, foot])
        )
        _, repeats, lengths = np.abs(np.diff(strikes, axis=0)).T
        yield {
            "video": "walk",
            "steps": str((lengths > 0.3).sum()),
            "out of turn": str(((lengths > 0.3) & (repeats == 0)).sum()),
            "step / pictured": fitted[pictured > 0.3].sum() / pictured[pictured > 0.3].sum(),
            **_feet(clip, track, still),
        }

    def rendered(self) -> Iterator[tuple[str, str, Take, Camera, Path]]:
        """The captures from each view, filmed if they have not been."""
        motions = load_motions(self.data / "cmu_mocap_120fps", self.body.point_template, True)
        photos: Any = Photos(self.data / "backgrounds" / "inria")
        renderer = SceneRenderer(self.body, photos, photos)  # It is asked for no poses.
        for seed, (name, motion) in enumerate(zip(_MOTIONS, motions, strict=True)):
            take = Take.of(motion, self.body, rate=120, every=4)
            for view, (place, pans, scene) in _VIEWS.items():
                if pans and name == "jump":
                    continue
                camera = replace(_LENS, world_from_cam=take.poses_of_camera(np.array(place), pans))
                video = self.args.work / f"{name.split()[0]}_{view.split(',')[0]}.mp4"
                if not video.exists():
                    panorama = read_image(self.data / f"backgrounds/polyhaven/{scene}_1k.jpg")
                    images = take.film(camera, renderer, panorama, seed)
                    with closing(VideoEncoder(video.with_suffix(".part"), 30)) as encoder:
                        for image, when in zip(images, take.times, strict=True):
                            encoder.add(image, when)
                    encoder.path.rename(video)
                yield name, view, take, camera, video

    def captures(self) -> Iterator[Row]:
        """Held-out motion capture, with the height given."""
        for name, view, take, camera, video in self.rendered():
            clip, track = self.fitted(video, camera.focal, height=take.stature)
            found = clip.in_world(track).joints[:, :NUM_ROTATIONS]
            true = take.points()[track.frames, :NUM_ROTATIONS]
            ends = [np.linalg.norm(a[-1, 0, ::2] - a[0, 0, ::2]) for a in (found, true)]
            rises = [a[:, 0, 1].max() - a[:10, 0, 1].mean() for a in (found, true)]
            yield {
                "motion": name,
                "view": view,
                "root (%)": 100 * measures.path_error(found, true),
                "travel or rise / true": np.divide(*(rises if name == "jump" else ends)),
                "up (deg)": measures.tilt_error(clip, np.asarray(camera.world_from_cam)[0, 1, :3]),
                "focal / true": clip.camera.focal / camera.focal,
            }

    def length(self) -> Iterator[Row]:
        """The real walk, repeated for 0.6, 6 and 60 minutes."""
        clip, _ = self.raw(self.data / "videos" / "walk.mp4")
        track = max(clip.tracks, key=len)
        for count in (1080, 10_800, 108_000):
            frames = np.arange(count)
            there_and_back = np.abs((frames + len(track)) % (2 * len(track) - 2) - len(track) + 1)
            long = replace(track[there_and_back], frames=frames)
            cameras = (replace(clip.camera, backgrounds=()),)
            start = time.process_time()
            refine(
                replace(clip, cameras=cameras, indices=frames, times=frames / 30, tracks=(long,))
            )
            yield {
                "frames": str(count),
                "ms a frame": 1000 * (time.process_time() - start) / count,
                "peak memory (GB)": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
            }


def _feet(clip: Clip, track: Track, still: np.ndarray) -> Row:
    return {
        "still feet (cm/s)": 100 * measures.foot_speeds(clip, track)[still].mean(),
        "off the floor (cm)": 100 * np.abs(measures.sole_heights(clip, track)[still]).mean(),
        "overlay (% of size)": 100 * measures.reprojection_error(clip, track),
    }


def run(kind: type[Scorer], description: str, parts: list[str], usual: list[str]) -> None:
    """A command that prints some of a scorer's tables."""
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add(
        "data",
        type=Path,
        help="the folder with four_cameras, videos, cmu_mocap_120fps, backgrounds",
    )
    add("--model", default="feater-open", metavar="NAME|CONFIG")
    add("--weights", metavar="FILE")
    add("--parts", nargs="+", choices=parts, default=usual, help="default: %(default)s")
    add("--true-focal", action="store_true", help="give each video's, as --focal would")
    work_help = (
        "keeps the rendered videos, and each set of weights' raw clips; default: %(default)s"
    )
    add("--work", type=Path, default=Path("work_dirs/motion"), help=work_help)
    args = parser.parse_args()
    with exit_on_input_error():
        scorer = kind(args)
        for part in args.parts:
            rows = list(getattr(scorer, part)())
            cells = [[v if isinstance(v, str) else f"{v:.2f}" for v in r.values()] for r in rows]
            print(format_table([list(rows[0]), *cells]), end="\n\n", flush=True)
    if scorer.seconds.all():
        print(f"The fit adds {scorer.seconds[1] / scorer.seconds[0]:.1%} to the raw frames' time.")


if __name__ == "__main__":
    parts = ["cameras", "walk", "captures", "length"]
    run(Scorer, __doc__, parts, parts[:3])
