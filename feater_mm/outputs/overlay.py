"""The picture with each person drawn on it: a JPEG, or an H.264 video."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tqdm import tqdm

from feater_mm.media.encoder import VideoEncoder
from feater_mm.outputs.target import Target
from feater_mm.render.overlay import draw_label, draw_meshes, draw_skeletons, from_the_side
from feater_mm.structures.clip import Clip, ModelInfo
from feater_mm.structures.person import Frames, Person
from feater_mm.utils.atomic import atomic_write
from feater_mm.utils.prefetch import prefetched

_WEBCAM_RATE = 30


class Painter:
    """Draws a clip's frames in turn. Each track keeps its colour, and with ``labels`` its id."""

    def __init__(self, model: ModelInfo, side_view: bool = False, labels: bool = True) -> None:
        self.model, self.side_view, self.labels = model, side_view, labels
        self._pivot_cam: np.ndarray | None = None

    def __call__(self, image: np.ndarray, people: list[Person]) -> np.ndarray:
        """The overlay, with the side view on its right if one is wanted."""
        body, ids = self.model.body, [person.track_id for person in people]
        if body is None:
            keypoints = [person.keypoints for person in people]
            scores = [person.keypoint_scores for person in people]
            return self._labelled(
                draw_skeletons(image, keypoints, scores, self.model.links, ids), people
            )
        meshes = np.array([person.vertices_cam for person in people])
        intrinsics: Any = people[0].intrinsics if people else None
        image = self._labelled(draw_meshes(image, meshes, body.faces, intrinsics, ids=ids), people)
        if not self.side_view:
            return image
        if people:  # The side camera trails the nearest person, so that their own motion shows.
            centre = min(meshes.mean(1), key=lambda middle: middle[2])
            before = centre if self._pivot_cam is None else self._pivot_cam
            self._pivot_cam = 0.95 * before + 0.05 * centre
            meshes = from_the_side(meshes, self._pivot_cam)
        side = draw_meshes(np.full_like(image, 48), meshes, body.faces, intrinsics, 1, ids)
        return np.hstack([image, side])

    def _labelled(self, image: np.ndarray, people: list[Person]) -> np.ndarray:
        for person in people if self.labels else ():
            # A box jumps whenever the detector runs, and the keypoints do not.
            (_, top), (_, bottom) = person.keypoints.min(0), person.keypoints.max(0)
            place = np.median(person.keypoints[:, 0]), top - 0.14 * (bottom - top)
            draw_label(image, person.track_id, place)
        return image


def _through_lens(clip: Clip) -> Iterator[list[Person]]:
    for people in clip.people():
        yield [
            person
            if person.vertices_cam is None
            else replace(person, vertices_cam=clip.camera.through_lens(person.vertices_cam))
            for person in people
        ]


def write(clip: Clip, target: Target) -> Path:
    """``<stem>.jpg`` or ``<stem>.mp4``, in a second pass over the input."""
    assert target.images is not None
    paint = Painter(clip.model, target.side_view, labels=clip.is_video)
    overlays = map(paint, target.images(), _through_lens(clip), strict=False)
    if not clip.is_video:
        with atomic_write(target.path("jpg")) as file:
            Image.fromarray(next(overlays)).save(file, "JPEG", quality=92, comment=clip.source)
        return target.path("jpg")
    times = tqdm(clip.times, f"{target.stem.name}: overlay", leave=False, disable=None)
    encoder = VideoEncoder(target.path("mp4"), 1 / clip.frame_time, clip.source, target.sound)
    with closing(encoder), closing(prefetched(overlays)) as drawn:
        for time, overlay in zip(times, drawn, strict=False):
            encoder.add(overlay, time)
    return encoder.path


def drawn_live(frames: Frames, model: ModelInfo, source: str, target: Target) -> Frames:
    """Pass a webcam's frames on, and write the overlay meanwhile: there is no second pass."""
    paint = Painter(model, target.side_view)
    with (
        closing(frames),
        closing(VideoEncoder(target.path("mp4"), _WEBCAM_RATE, source)) as encoder,
    ):
        for frame in frames:
            encoder.add(paint(frame.image, frame.people), frame.time)
            yield frame
