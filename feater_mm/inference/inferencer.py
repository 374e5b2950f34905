"""The Python interface: pictures and videos in, people out."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from feater_mm.backends import Runtime
from feater_mm.backends.choice import Chooser
from feater_mm.errors import InputError
from feater_mm.fusion.calibration import cameras_for
from feater_mm.fusion.fuse import fuse
from feater_mm.fusion.timing import MAX_OFFSET
from feater_mm.geometry.camera import default_focal
from feater_mm.inference.boxes import CheckedDetector, checked_boxes
from feater_mm.inference.detector import MMDetDetector
from feater_mm.inference.estimator import Estimator
from feater_mm.media.images import ImageLike, read_picture
from feater_mm.media.video import read_frames
from feater_mm.motion.smoothing import smooth_stream
from feater_mm.motion.steps import check_fit_options, check_rate, refine, slow_motion_of
from feater_mm.outputs.naming import mark_of
from feater_mm.structures.camera import Camera
from feater_mm.structures.clip import Clip
from feater_mm.structures.detection import Detector, VideoDetector
from feater_mm.structures.person import Frame, Frames, Person
from feater_mm.structures.recorder import record
from feater_mm.tracking.stream import tracked
from feater_mm.tracking.tracker import Tracker
from feater_mm.tracking.turning import Trunk, pose_turned
from feater_mm.tracking.upright import find_people
from feater_mm.utils.devices import choose_device

Boxes = Sequence[Sequence[float]] | np.ndarray


class Inferencer:
    """Finds the people in a picture or a video, with their keypoints and meshes.

    Args:
        model: A name that ``feater models`` lists, or a config file.
        weights: A checkpoint of that model. ``feater-open`` and ``feater-open-tiny`` ship with one.
        body: ``"open"``, an SMPL file or a folder of them. By default, the config's.
        backend: ``"torch"``, ``"onnxruntime"``, ``"openvino"``, or ``"auto"`` for the fastest.
        detector: ``"detr"``, an MMDetection zoo name or config, or ``"none"`` to take the whole
            picture as one person. It is loaded when first needed. Or a ``Detector`` of your own:
            any function from an RGB array to boxes (N, 4) and scores (N,).
        detector_weights: That detector's checkpoint.
        detector_threshold: The least score of a person.
        max_people: Of those detected, pose only this many, the largest.
        focal: The focal length in pixels. By default, the one that each file states, or else 0.75
            times the picture's diagonal.
        precision: ``"full"``, ``"reduced"``, or ``"auto"``: int8 for weights that are calibrated,
            or else a 16-bit type where a check finds that it moves the vertices by under 5 mm.
        flip_test: Average with the mirrored crop: slightly more exact, and twice the work.
    """

    def __init__(
        self,
        model: str | Path = "feater-open",
        weights: str | Path | None = None,
        body: str | Path | None = None,
        backend: str = "auto",
        *,
        detector: str | Path | Detector | None = "detr",
        detector_weights: str | Path | None = None,
        detector_threshold: float | None = None,
        max_people: int | None = None,
        focal: float | None = None,
        device: str | None = None,
        precision: str = "auto",
        flip_test: bool = False,
    ) -> None:
        self._options = {k: v for k, v in locals().items() if k != "self"}
        self._chooser = Chooser(backend, precision)
        if focal is not None and not 0 < focal < math.inf:
            raise InputError(f"The focal length must be a positive number of pixels, not {focal}.")
        if max_people is not None and max_people < 1:
            raise InputError(f"The number of people must be 1 or more, not {max_people}.")
        self.device = choose_device(device or (None if backend in ("auto", "torch") else "cpu"))
        self.max_people, self.focal = max_people, focal

        self.estimator = Estimator(model, weights, body, self.device, flip_test, self._chooser)
        self.backend: Runtime = self.estimator.backend.runtime
        self.info = self.estimator.info
        self.body = self.info.body
        self.faces: np.ndarray | None = self.body.faces if self.body else None
        self.joint_names, self.keypoint_names = self.info.joint_names, self.info.keypoint_names
        self.links = self.info.links

    def __reduce__(self) -> tuple[Callable[[], Inferencer], tuple]:
        """Another process loads the model anew, since the engines' state cannot be copied."""
        return partial(type(self), **self._options), ()

    @property
    def model(self) -> Any:
        """The MMPose estimator, in plain float32 PyTorch whatever the backend."""
        return self.estimator.built.model

    @cached_property
    def detector(self) -> VideoDetector | None:
        """The person detector, or ``None`` if the whole picture is one person."""
        name, weights, threshold = (
            self._options[key] for key in ("detector", "detector_weights", "detector_threshold")
        )
        if callable(name):
            return CheckedDetector(name)
        if name is None or name == "none":
            return None
        return MMDetDetector(name, weights, self.device, self._chooser, threshold)

    def __call__(self, image: ImageLike, boxes: Boxes | None = None) -> list[Person]:
        """The people in a file, a PIL image or an RGB array.

        Args:
            boxes: Tight (x1, y1, x2, y2) pixel boxes, which replace the detector's.
        """
        return self.estimate(read_picture(image), boxes).people

    def estimate(self, frame: Frame, boxes: Boxes | None = None, vertices: bool = True) -> Frame:
        """A frame taken by itself, with its people and the camera that they are placed in."""
        camera, estimator = self._camera_of(frame), partial(self.estimator, vertices=vertices)
        if boxes is None and self.detector:
            pose, trunk = partial(pose_turned, estimator, camera), Trunk(self.keypoint_names)
            people = find_people(self.detector, pose, trunk, frame.image, self.max_people)
        else:
            boxes = checked_boxes([[0, 0, *frame.size]] if boxes is None else boxes, *frame.size)
            people = estimator(frame.image, boxes, np.ones(len(boxes), np.float32), camera)
        return replace(frame, people=people, camera=camera)

    def video(
        self,
        source: str | Path | int,
        start: float = 0,
        end: float | None = None,
        smooth: bool = True,
        track_ids: Collection[int] | None = None,
        vertices: bool = True,
    ) -> Frames:
        """A stream of the frames of a video file, or of the webcam of this number.

        Args:
            start: With ``end``, the range of times to read, in seconds.
            smooth: Smooth each track's motion, and give it one shape. Frames then arrive half
                a second later. ``clip`` fits a whole file instead, which is more exact.
            track_ids: Leave out everyone else.
            vertices: Skin each raw estimate. Without it, and without ``smooth``, ``vertices_cam``
                is ``None`` where the body's parameters determine it.
        """
        frames, live = read_frames(source, start, end), isinstance(source, int)
        frames = self._tracked(frames, track_ids, live, vertices and not smooth)
        return smooth_stream(frames, self.info) if smooth else frames

    def clip(
        self,
        source: str | Path | int,
        start: float = 0,
        end: float | None = None,
        smooth: bool = True,
        track_ids: Collection[int] | None = None,
        height: float | None = None,
        in_place: bool = False,
        rate: float | None = None,
    ) -> Clip:
        """The whole result for a video, as ``feater infer`` saves it: fitted, and on a floor.

        Args:
            height: The main person's, in metres. The arguments before it are as ``video``'s.
            in_place: Leave the travel out of the world's motion.
            rate: The frames a second at which slow motion was filmed.
        """
        check_fit_options(self.info, smooth, height, in_place)
        check_rate(rate)
        frames = self.video(source, start, end, smooth=False, vertices=False)
        mark = mark_of(source if isinstance(source, int) else Path(source).expanduser())
        clip = record(frames, self.info, source=mark)
        return refine(clip, smooth, height, in_place, track_ids, rate)

    def fuse(
        self,
        videos: Sequence[str | Path],
        cameras: str | Path,
        start: float = 0,
        end: float | None = None,
        rate: float | None = None,
    ) -> Clip:
        """The result for several videos of one take, as ``feater fuse`` saves it.

        Args:
            cameras: The calibration's TOML file. The other arguments are as ``clip``'s, and refer
                to the first video.
        """
        paths = [Path(video).expanduser() for video in videos]
        calibrated = cameras_for(paths, Path(cameras).expanduser())
        return fuse(self.views(paths, calibrated, start, end, rate), calibrated, rate)

    def views(
        self,
        videos: Sequence[Path],
        cameras: Sequence[Camera],
        start: float = 0,
        end: float | None = None,
        rate: float | None = None,
        progress: Callable[[Frames, Path, float, float | None], Frames] | None = None,
    ) -> list[Clip]:
        """Each camera's raw clip. All but the first reach past the range, to be synchronised."""
        if self.body is None:
            raise InputError("Several cameras need a mesh model, and this one is 2D.")
        check_rate(rate)
        clips, mark = list[Clip](), mark_of(Path("/", *sorted(map(mark_of, videos))))
        for video, camera in zip(videos, cameras, strict=True):
            margin = MAX_OFFSET * slow_motion_of(clips[0], rate) if clips else 0
            own = max(start - margin, 0) if clips else start, end and end + margin
            lens = Camera(camera.size, camera.intrinsics.astype(np.float32), camera.focal_source)
            frames = (replace(frame, camera=lens) for frame in read_frames(video, *own))
            frames = self._tracked(frames, None, live=False)
            frames = progress(frames, video, *own) if progress else frames
            clips.append(record(frames, self.info, source=mark))
        return clips

    def _camera_of(self, frame: Frame) -> Camera:
        if self.focal is not None:
            return Camera.from_focal(frame.size, self.focal, "given")
        return frame.camera or Camera.from_focal(frame.size, default_focal(*frame.size), "assumed")

    def _tracker_for(self, frame: Frame, vertices: bool) -> Tracker:
        assert self.detector is not None
        estimator = partial(self.estimator, vertices=vertices)
        pose = partial(pose_turned, estimator, self._camera_of(frame))
        trunk = Trunk(self.keypoint_names)
        return Tracker(self.detector, pose, self.links, self.max_people, trunk=trunk)

    def _tracked(
        self, frames: Frames, track_ids: Collection[int] | None, live: bool, vertices: bool = False
    ) -> Frames:
        with closing(frames):
            found: Iterable[Frame] = map(partial(self.estimate, vertices=vertices), frames)
            if self.detector is not None:
                tracker_for = partial(self._tracker_for, vertices=vertices)
                found = tracked(frames, tracker_for, look_back=not live)
            for frame in found:
                people = [p for p in frame.people if track_ids is None or p.track_id in track_ids]
                yield replace(frame, people=people, camera=self._camera_of(frame))
