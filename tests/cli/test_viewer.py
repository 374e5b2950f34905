import io
import json
import shutil
import socket
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from feater_mm.cli.viewer import Viewer, open_viewer, opening_view, read_result
from feater_mm.errors import InputError
from tests.clips import frames_of, person, pose
from tests.paths import FIXTURES
from tests.results import write
from tests.workspace import free_port


@pytest.fixture
def result(tmp_path):
    people = [[person(pose(), (x, 0, 4))] for x in (-0.9, 0, 0.9)]
    write(frames_of([0, 0.5, 1], people), tmp_path / "walk", ["json"])
    return tmp_path / "walk.json"


def test_another_body_or_file_is_refused(result, smpl):
    with pytest.raises(InputError, match="another body"):
        read_result(result, smpl)
    result.write_text(json.dumps([1]))
    with pytest.raises(InputError, match="feater infer"):
        read_result(result)


def test_it_opens_with_everyone_in_view(tmp_path):
    places = (0.3, 0, 2), (-3, 0, 14), (-2, 0, 15), (5, 0, 16)
    people = [person(pose(), place, track_id=at) for at, place in enumerate(places)]
    clip = write(frames_of([0], [people]), tmp_path / "crowd", [])
    eye, aim = opening_view(clip)
    rays = np.concatenate([clip.in_world(track).joints[0] for track in clip.tracks]) - eye
    cosines = rays @ (aim - eye) / np.linalg.norm(rays, axis=1) / np.linalg.norm(aim - eye)
    assert cosines.min() > np.cos(np.radians(25))


def test_it_tells_of_a_taken_port_and_an_early_end_and_shows_the_files_own_frames(tmp_path, capsys):
    frames = frames_of([4, 4.1, 4.2], [[person(pose(), (0, 0, 4), track_id=7)]] * 3)
    frames = [
        replace(f, index=40 + f.index, image=f.image + np.uint8(100 * f.index)) for f in frames
    ]
    write(frames, tmp_path / "part", ["json", "overlay"], complete=False)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        viewer = open_viewer(tmp_path / "part.json", "open", port)
    told = capsys.readouterr().err
    assert "incomplete" in told and f"port {port} is taken" in told
    assert (viewer.slider.min, viewer.slider.max) == (40, 42)
    for number in (42, 40, 41):
        viewer.slider.value = number
        viewer.advance(0)
        assert viewer.clock.value == pytest.approx(number / 10)
        assert viewer.frustum.image[5, 5, 0] == pytest.approx(100 * (number - 40), abs=4)
    assert viewer.labels[7].text == "7"
    viewer.server.stop()


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_timeline_moves_the_mesh_in_a_browser(result):
    from playwright.sync_api import sync_playwright

    viewer = Viewer(read_result(result), int(free_port()))
    port, asked = viewer.server.get_port(), []
    listening = [row.split()[1] for row in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    assert [address for address in listening if address.endswith(f":{port:04X}")] == [
        f"0100007F:{port:04X}"
    ]

    def wait_for_mesh(page, is_there):
        for _ in range(60):
            viewer.advance(0)
            pixels = np.asarray(
                Image.open(io.BytesIO(page.screenshot(path=result.with_suffix(".png")))), int
            )[200:, :, :3]
            columns = np.nonzero((pixels[..., 2] - pixels[..., 0] > 30) & (pixels[..., 0] > 70))[1]
            if len(columns) > 500 and is_there(np.median(columns)):
                return
            time.sleep(0.3)
        pytest.fail("The mesh did not show where it should")

    flags = [
        "--enable-unsafe-swiftshader",
        "--disable-background-networking",
        "--disable-component-update",
    ]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 900, "height": 500})
        page.on("request", lambda request: asked.append(request.url))
        page.goto(f"http://127.0.0.1:{port}")
        wait_for_mesh(page, lambda x: x < 400)
        page.get_by_role("slider").press("End")
        wait_for_mesh(page, lambda x: x > 500)
    viewer.server.stop()
    assert viewer.clock.value == 1
    assert not [url for url in asked if url.startswith("http") and f"//127.0.0.1:{port}" not in url]


@pytest.fixture(params=["json", "npz"])
def viewer(request):
    viewer = Viewer(read_result(FIXTURES / f"version_0.1/walk.{request.param}"), int(free_port()))
    yield viewer
    viewer.server.stop()


def test_the_first_versions_results_open_and_any_typed_frame_is_taken(viewer):
    for typed, seconds, shown in ((3, 0.3, 1), (4.2, 0.4, 0), (100, 0.5, 1), (-3, 0.3, 1)):
        viewer.slider._impl.value = typed  # as the browser sets it, unchecked
        viewer.advance(0)
        assert (viewer.clock.value, len(viewer.meshes)) == (pytest.approx(seconds), shown)
    heights = viewer.meshes[0].vertices[:, 1]
    assert abs(heights.min()) < 0.1 and 1.4 < heights.max() < 2
