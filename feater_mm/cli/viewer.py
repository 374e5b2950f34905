"""``feater view``: a result in 3D, with a timeline, served to this machine only."""

import math
import sys
import time
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from feater_mm.errors import InputError, require
from feater_mm.media.replay import Pictures, replay
from feater_mm.outputs.naming import mark_in
from feater_mm.outputs.reading import load_clip
from feater_mm.render.overlay import person_colour
from feater_mm.structures.clip import Clip

_FOV = math.radians(50)
_WHOLE_SCENE = 8  # metres across, up to which the first view takes in the whole clip
_PICTURE_SIDE = 720  # pixels that are sent to the browser
_INCOMPLETE = "This result is incomplete: the run ended before its input did."


def read_result(path: Path, body: str | Path = "open") -> Clip:
    """A saved result that has something to show."""
    clip = load_clip(path, body)
    if clip.model.body is None:
        raise InputError(f"{path}: comes from a 2D model, and has nothing to show in 3D.")
    if not clip.tracks:
        raise InputError(f"{path}: has nobody in it.")
    return clip


def find_pictures(result: Path, clip: Clip, source: Path | None) -> Pictures | None:
    """The source's frames. A result does not tell its source's path, so else its overlay's."""
    if source is not None:
        next(replay(source, clip))  # Another file is refused now.
        return Pictures(source, clip)
    overlay = result.with_suffix(".mp4" if clip.is_video else ".jpg")
    return Pictures(overlay, clip, clip.times[0]) if mark_in(overlay) == clip.source else None


def opening_view(clip: Clip) -> tuple[np.ndarray, np.ndarray]:
    """From where to look, and at what, to see everyone from the source camera's side."""
    first = min(track.frames[0] for track in clip.tracks)
    joints = np.concatenate([clip.in_world(track).joints for track in clip.tracks])
    if np.ptp(joints, axis=(0, 1)).max() > _WHOLE_SCENE:
        joints = joints[np.concatenate([track.frames == first for track in clip.tracks])]
    centre = (joints.min((0, 1)) + joints.max((0, 1))) / 2
    radius = np.linalg.norm(joints - centre, axis=2).max() + 0.2
    back = (np.asarray(clip.camera.world_from_cam)[first, :3, 3] - centre) * (1, 0, 1) + (
        0,
        0,
        1e-6,
    )
    back = back / np.linalg.norm(back) + (0, 0.25, 0)
    return centre + back * radius / math.sin(_FOV / 2), centre


class Viewer:
    """Poses the meshes here, and lets viser draw them."""

    def __init__(self, clip: Clip, port: int, pictures: Pictures | None = None) -> None:
        self.clip, self.pictures, self.times = clip, pictures, clip.times
        viser = require("viser", "viewer")
        self.server = viser.ViserServer("127.0.0.1", port, "FeatER", verbose=False)
        scene, gui, view = self.server.scene, self.server.gui, self.server.initial_camera
        # Sharing goes through a relay.
        gui.configure_theme(show_logo=False, show_share_button=False)
        scene.set_up_direction("+y")
        reach = max(np.abs(clip.in_world(track).joints[:, 0]).max() for track in clip.tracks)
        side = 2 * min(math.ceil(reach) + 20, 500)
        self.floor = scene.add_grid("/floor", side, side, plane="xz")
        (view.position, view.look_at), view.up, view.fov = opening_view(clip), (0, 1, 0), _FOV
        self.frustum = scene.add_camera_frustum(
            "/camera", 1, 1, thickness=1.5, thickness_units="screen"
        )
        self.meshes: dict[int, Any] = {}
        self.labels: dict[int, Any] = {}

        if not clip.complete:
            gui.add_markdown(f"**{_INCOMPLETE}**")
        first, last = clip.indices[[0, -1]].tolist()
        opening = int(clip.indices[min(track.frames[0] for track in clip.tracks)])
        still = first == last
        self.slider = gui.add_slider("Frame", first, last + still, 1, opening, disabled=still)
        self.clock = gui.add_number("Seconds", 0.0, step=0.001, disabled=True)
        self.playing = gui.add_checkbox("Play", False, disabled=still)
        self.through = gui.add_checkbox("Source camera", False, disabled=not min(clip.camera.size))
        self._shown, self._position, self._was_through = -1, 0.0, False

    def show(self, frame: int) -> None:
        """Put everyone and the camera as they are in a frame, counted from the result's first."""
        clip, scene, farthest = self.clip, self.server.scene, 0.0
        assert clip.model.body is not None and clip.camera.world_from_cam is not None
        pose = clip.camera.world_from_cam[frame]
        with self.server.atomic():
            for track in clip.tracks:
                key, row = track.track_id, int(np.searchsorted(track.frames, frame))
                if row == len(track) or track.frames[row] != frame:
                    if key in self.meshes:
                        self.meshes.pop(key).remove()
                        self.labels.pop(key).remove()
                    continue
                person: Any = clip.model.person_of(track, row, clip.camera)
                vertices = (person.vertices_cam - person.joints_cam[0]) @ pose[:3, :3].T
                vertices = (vertices + person.joints_world[0]).astype(np.float32)
                farthest = max(farthest, person.vertices_cam[:, 2].max())
                if key in self.meshes:
                    self.meshes[key].vertices = vertices
                else:
                    colour = tuple((255 * person_colour(key)).astype(int).tolist())
                    faces, name = clip.model.body.faces, f"person_{key}"
                    self.meshes[key] = scene.add_mesh_simple(
                        f"/{name}", vertices, faces, color=colour
                    )
                    self.labels[key] = scene.add_label(
                        f"/{name}_label", str(key), anchor="bottom-center"
                    )
                x, _, z = person.joints_world[0]
                self.labels[key].position = x, vertices[:, 1].max() + 0.05, z
            self._show_camera(frame, pose, farthest + 0.5)
            self.clock.value, self._shown = float(self.times[frame]), frame

    def _show_camera(self, frame: int, pose: np.ndarray, behind: float) -> None:
        """Seen through the camera, its picture stands ``behind`` everyone, in metres."""
        (width, height), frustum, through = self.clip.camera.size, self.frustum, self.through.value
        frustum.visible, self.floor.visible = bool(height), not through
        if not height:
            return
        fov = 2 * math.atan(height / 2 / self.clip.camera.intrinsics_at(frame)[1, 1])
        frustum.fov, frustum.aspect, frustum.position = fov, width / height, pose[:3, 3]
        frustum.wxyz = np.roll(Rotation.from_matrix(pose[:3, :3]).as_quat(), 1)
        frustum.scale = float(
            (behind if through else 0.5) / frustum.compute_canonical_frustum_size()[2]
        )
        if self.pictures is not None:
            scale = min(_PICTURE_SIDE / max(width, height), 1)
            frustum.image = cv2.resize(self.pictures[frame], None, fx=scale, fy=scale)
        for client in self.server.get_clients().values():
            view = client.camera
            if through:
                view.position, view.fov, view.up_direction = pose[:3, 3], 1.05 * fov, -pose[:3, 1]
                view.look_at = pose[:3, 3] + pose[:3, 2] * behind
            elif self._was_through:
                view.fov, view.up_direction = _FOV, (0, 1, 0)
                view.position, view.look_at = opening_view(self.clip)
        self._was_through = through

    def advance(self, seconds: float) -> None:
        """Follow the slider, or while playing, the clock."""
        # The slider's box takes any number, whatever its range and step.
        typed = np.nan_to_num(float(self.slider.value or 0))
        frame = min(int(np.searchsorted(self.clip.indices, typed - 0.5)), len(self.times) - 1)
        if frame != self._shown or not self.playing.value:
            self._position = self.times[frame]
        else:
            self._position += seconds
            if self._position > self.times[-1]:
                self._position = self.times[0]
            frame = int(np.searchsorted(self.times, self._position, "right")) - 1
            self.slider.value = int(self.clip.indices[frame])
        if frame != self._shown or self.through.value != self._was_through:
            self.show(frame)


def open_viewer(result: Path, body: str, port: int, source: Path | None = None) -> Viewer:
    """Start to serve the page, and say where."""
    if not 0 < port < 65536:
        raise InputError(f"Expected a port from 1 to 65535, not {port}.")
    clip = read_result(result, body)
    viewer = Viewer(clip, port, find_pictures(result, clip, source))
    if not clip.complete:
        print(f"warning: {_INCOMPLETE}", file=sys.stderr)
    if (own := viewer.server.get_port()) != port:
        print(f"warning: port {port} is taken, so this is port {own}.", file=sys.stderr)
    print(f"Open http://127.0.0.1:{own} in a browser. Ctrl-C ends.", flush=True)
    return viewer


def serve(result: Path, body: str, port: int, source: Path | None = None) -> None:
    """Serve the page until Ctrl-C."""
    viewer, before = open_viewer(result, body, port, source), time.monotonic()
    while True:
        time.sleep(1 / 60)
        now = time.monotonic()
        viewer.advance(now - before)
        before = now
