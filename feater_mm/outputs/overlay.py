"""The picture with each person drawn on it: a JPEG, or an H.264 video."""

import contextlib
from fractions import Fraction
from typing import Any

import av
import cv2
import numpy as np
from PIL import Image

from feater_mm.outputs.base import Writer
from feater_mm.render.overlay import draw_meshes, draw_skeletons, from_the_side
from feater_mm.structures.person import Frame
from feater_mm.utils.atomic import atomic_write, naming

_CLOCK = Fraction(1, 90_000)
_BT709 = 1


class OverlayWriter(Writer):
    """Each track keeps its colour, and each frame its time."""

    _stream: Any = None
    _pivot_cam: np.ndarray | None = None

    def draw(self, frame: Frame) -> np.ndarray:
        """The overlay, with the side view on its right if one is wanted."""
        people, body = frame.people, self.scene.body
        ids = [person.track_id for person in people]
        if body is None:
            points, scores = (
                [getattr(p, name) for p in people] for name in ("keypoints", "keypoint_scores")
            )
            return draw_skeletons(frame.image, points, scores, self.scene.links, ids)
        meshes = np.array([person.vertices_cam for person in people])
        intrinsics: Any = people[0].intrinsics if people else None
        image = draw_meshes(frame.image, meshes, body.faces, intrinsics, ids=ids)
        if not self.scene.side_view:
            return image
        if people:  # The side camera trails the nearest person, so that their own motion shows.
            centre = min(meshes.mean(1), key=lambda middle: middle[2])
            self._pivot_cam = (
                centre if self._pivot_cam is None else 0.95 * self._pivot_cam + 0.05 * centre
            )
            meshes = from_the_side(meshes, self._pivot_cam)
        return np.hstack(
            [image, draw_meshes(np.full_like(image, 48), meshes, body.faces, intrinsics, 1, ids)]
        )

    def add(self, frame: Frame) -> None:
        image: Any = self.draw(frame)
        if not self.scene.is_video:
            with atomic_write(self.path("jpg")) as file:
                Image.fromarray(image).save(file, "JPEG", quality=92, comment=self.scene.mark)
            self.written = self.path("jpg")
            return
        # The kind of H.264 that plays everywhere needs even sides.
        below, beside = len(image) % 2, image.shape[1] % 2
        if below or beside:
            image = cv2.copyMakeBorder(image, 0, below, 0, beside, cv2.BORDER_REPLICATE)
        with naming(self.path("mp4")):
            if self._stream is None:
                self._open(image, frame.time)
            picture = av.VideoFrame.from_numpy_buffer(image, "rgb24").reformat(
                format="yuv420p", dst_colorspace="ITU709"
            )
            picture.pts, picture.time_base = round((frame.time - self._origin) / _CLOCK), _CLOCK
            self._mux(picture)

    def _open(self, image: np.ndarray, time: float) -> None:
        path = self.path("mp4")
        path.parent.mkdir(parents=True, exist_ok=True)
        # In fragments until it is closed, so that it plays wherever it breaks off.
        options = {"movflags": "hybrid_fragmented", "frag_duration": "500000", "flush_packets": "1"}
        container = av.open(str(path.absolute()), "w", "mp4", options=options)
        container.metadata["comment"] = self.scene.mark
        stream: Any = container.add_stream(
            "libx264", options={"preset": "veryfast", "crf": "20", "tune": "zerolatency"}
        )
        codec = stream.codec_context
        codec.height, codec.width = image.shape[:2]
        stream.time_base = codec.time_base = _CLOCK
        codec.pix_fmt, codec.colorspace = "yuv420p", _BT709
        self._stream, self._origin, self._last_pts, self.written = stream, time, 0, path

    def _mux(self, picture: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(picture):
            # Only the last frame's duration is used, and the step before it is the best guess.
            packet.duration, self._last_pts = (packet.pts - self._last_pts) or 3000, packet.pts
            self._stream.container.mux(packet)

    def close(self, complete: bool) -> None:
        if self._stream is not None:
            with naming(self.path("mp4")), contextlib.closing(self._stream.container):
                self._mux(None)
