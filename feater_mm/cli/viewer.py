"""``feater view``: a result in 3D, with a timeline, served to this machine only."""

import json
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch

from feater_mm.body import Body
from feater_mm.errors import InputError, require
from feater_mm.geometry.skeleton import NUM_BETAS, NUM_ROTATIONS, bones
from feater_mm.outputs.base import Scene
from feater_mm.outputs.json_file import FORMAT_VERSION
from feater_mm.outputs.motion import Motion, MotionWriter
from feater_mm.render.overlay import person_colour
from feater_mm.structures.person import Frame, Person

_OTHER_BODY = 0.015  # metres by which bones' lengths may differ, on average; DC-GNet's do a little


def read_result(path: Path, body: Body) -> tuple[list[Motion], np.ndarray]:
    """A JSON result's tracks on the levelled floor, and the times of its frames."""
    try:
        document = json.loads(path.read_bytes())
        if document["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path}: written by a later version of this package.")
        if not document["joint_names"]:
            raise InputError(f"{path}: comes from a 2D model, and has nothing to show in 3D.")
        tracks = MotionWriter(path, Scene(document["keypoint_names"], [], [], body, True))
        for frame in document["frames"]:
            people = [_person(fields) for fields in frame["people"]]
            if not all(_is_of(body, person) for person in people):
                raise InputError(f"{path}: made with another body. Give that one as --body.")
            tracks.add(Frame(frame["index"], frame["time"], people, np.empty(0)))
        motions, times = tracks.motions(), np.array([frame["time"] for frame in document["frames"]])
    except (ValueError, KeyError, TypeError, RuntimeError) as error:
        raise InputError(f"{path}: expected a .json that `feater infer` wrote.") from error
    if not motions:
        raise InputError(f"{path}: has nobody in it.")
    return motions, times


def _is_of(body: Body, person: Person) -> bool:
    rest = body.rest_points(torch.tensor(person.betas).view(1, NUM_BETAS))[0]
    ours, theirs = (
        bones(joints).norm(dim=-1) for joints in (rest, torch.tensor(person.joints_cam))
    )
    return bool((ours - theirs).abs().mean() < _OTHER_BODY)


def _person(fields: dict[str, Any]) -> Person:
    arrays = {key: np.array(v, np.float32) for key, v in fields.items() if isinstance(v, list)}
    return Person(**{**fields, **arrays})


class Viewer:
    """Poses the meshes here, and lets viser draw them."""

    def __init__(self, motions: list[Motion], times: np.ndarray, body: Body, port: int) -> None:
        self.motions, self.times, self.body = motions, times, body
        self.server = require("viser", "viewer").ViserServer(
            "127.0.0.1", port, "FeatER", verbose=False
        )
        scene, gui = self.server.scene, self.server.gui
        gui.configure_theme(
            show_logo=False, show_share_button=False
        )  # Sharing goes through a relay.
        scene.set_up_direction("+y")
        scene.add_grid("/floor", 40, 40, plane="xz")
        centre = np.median(np.concatenate([motion.joints[:, 0] for motion in motions]), 0)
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

    @torch.inference_mode()
    def show(self, frame: int) -> None:
        """Put everyone as they are in a frame, counted from the result's first."""
        now = self.times[frame]
        with self.server.atomic():
            for motion in self.motions:
                row = min(np.searchsorted(motion.times, now), len(motion.times) - 1)
                mesh = self.meshes.get(motion.track_id)
                if motion.times[row] != now:
                    if mesh:
                        self.meshes.pop(motion.track_id).remove()
                    continue
                rotations = torch.tensor(motion.rotations[row]).float().view(1, NUM_ROTATIONS, 3, 3)
                posed = self.body(rotations, torch.tensor(motion.betas)[None]).vertices[0].numpy()
                vertices = (posed + motion.joints[row, 0]).astype(np.float32)
                if mesh:
                    mesh.vertices = vertices
                else:
                    colour = tuple((255 * person_colour(motion.track_id)).astype(int).tolist())
                    self.meshes[motion.track_id] = self.server.scene.add_mesh_simple(
                        f"/person_{motion.track_id}", vertices, self.body.faces, color=colour
                    )
            self.clock.value, self._shown = float(now), frame

    def advance(self, seconds: float) -> None:
        """Follow the slider, or while playing, the clock."""
        if self.slider.value != self._shown or not self.playing.value:
            self._position = self.times[self.slider.value]
        else:
            self._position += seconds
            if self._position > self.times[-1]:
                self._position = self.times[0]
            self.slider.value = int(np.searchsorted(self.times, self._position, "right")) - 1
        if self.slider.value != self._shown:
            self.show(self.slider.value)


def serve(result: Path, body_source: str, port: int) -> None:
    """Serve the page until Ctrl-C."""
    if not 0 < port < 65536:
        raise InputError(f"Expected a port from 1 to 65535, not {port}.")
    body = Body(body_source)
    viewer = Viewer(*read_result(result, body), body, port)
    print(
        f"Open http://127.0.0.1:{viewer.server.get_port()} in a browser. Ctrl-C ends.", flush=True
    )
    before = time.monotonic()
    while True:
        time.sleep(1 / 60)
        now = time.monotonic()
        viewer.advance(now - before)
        before = now
