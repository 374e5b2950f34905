"""``feater view``: a result in 3D, with a timeline, served to this machine only."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from feater_mm.errors import InputError, require
from feater_mm.outputs.reading import load_clip
from feater_mm.render.overlay import person_colour
from feater_mm.structures.clip import Clip


def read_result(path: Path, body: str | Path = "open") -> Clip:
    """A saved result that has something to show."""
    clip = load_clip(path, body)
    if clip.model.body is None:
        raise InputError(f"{path}: comes from a 2D model, and has nothing to show in 3D.")
    if not clip.tracks:
        raise InputError(f"{path}: has nobody in it.")
    return clip


class Viewer:
    """Poses the meshes here, and lets viser draw them."""

    def __init__(self, clip: Clip, port: int) -> None:
        assert clip.model.body is not None
        self.clip, self.faces = clip, clip.model.body.faces
        self.times = times = clip.times
        self.server = require("viser", "viewer").ViserServer(
            "127.0.0.1", port, "FeatER", verbose=False
        )
        scene, gui = self.server.scene, self.server.gui
        gui.configure_theme(
            show_logo=False, show_share_button=False
        )  # Sharing goes through a relay.
        scene.set_up_direction("+y")
        scene.add_grid("/floor", 40, 40, plane="xz")
        pelvises = [clip.in_world(track).joints[:, 0] for track in clip.tracks]
        centre = np.median(np.concatenate(pelvises), 0)
        self.server.initial_camera.look_at = centre
        self.server.initial_camera.position = centre + (0, 0.6, 2.6)
        self.server.initial_camera.up = (0, 1, 0)
        self.meshes: dict[int, Any] = {}
        self.slider = gui.add_slider(
            "Frame", 0, max(len(times) - 1, 1), 1, 0, disabled=len(times) < 2
        )
        self.clock = gui.add_number("Seconds", 0.0, step=0.001, disabled=True)
        self.playing = gui.add_checkbox("Play", False, disabled=len(times) < 2)
        self._shown, self._position = -1, 0.0

    def show(self, frame: int) -> None:
        """Put everyone as they are in a frame, counted from the result's first."""
        clip = self.clip
        with self.server.atomic():
            for track in clip.tracks:
                mesh, rows = self.meshes.get(track.track_id), np.flatnonzero(track.frames == frame)
                if not len(rows):
                    if mesh:
                        self.meshes.pop(track.track_id).remove()
                    continue
                now = replace(track[rows], poses=clip.in_world(track[rows]))
                vertices = clip.model.person_of(now, 0, clip.camera).vertices_cam
                if mesh:
                    mesh.vertices = vertices
                else:
                    colour = tuple((255 * person_colour(track.track_id)).astype(int).tolist())
                    self.meshes[track.track_id] = self.server.scene.add_mesh_simple(
                        f"/person_{track.track_id}", vertices, self.faces, color=colour
                    )
            self.clock.value, self._shown = float(self.times[frame]), frame

    def advance(self, seconds: float) -> None:
        """Follow the slider, or while playing, the clock."""
        # The slider's box takes any number, whatever its range and step.
        typed = np.nan_to_num(float(self.slider.value or 0))
        frame = round(np.clip(typed, 0, len(self.times) - 1))
        if frame != self._shown or not self.playing.value:
            self._position = self.times[frame]
        else:
            self._position += seconds
            if self._position > self.times[-1]:
                self._position = self.times[0]
            frame = int(np.searchsorted(self.times, self._position, "right")) - 1
            self.slider.value = frame
        if frame != self._shown:
            self.show(frame)


def serve(result: Path, body: str, port: int) -> None:
    """Serve the page until Ctrl-C."""
    if not 0 < port < 65536:
        raise InputError(f"Expected a port from 1 to 65535, not {port}.")
    viewer = Viewer(read_result(result, body), port)
    print(
        f"Open http://127.0.0.1:{viewer.server.get_port()} in a browser. Ctrl-C ends.", flush=True
    )
    before = time.monotonic()
    while True:
        time.sleep(1 / 60)
        now = time.monotonic()
        viewer.advance(now - before)
        before = now
