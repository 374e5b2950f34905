import io
import json
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from feater_mm.cli.viewer import Viewer, read_result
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
    for typed, seconds, shown in ((0, 0.3, 1), (1.2, 0.4, 0), (100, 0.5, 1), (-3, 0.3, 1)):
        viewer.slider._impl.value = typed  # as the browser sets it, unchecked
        viewer.advance(0)
        assert (viewer.clock.value, len(viewer.meshes)) == (pytest.approx(seconds), shown)
    heights = viewer.meshes[0].vertices[:, 1]
    assert abs(heights.min()) < 0.1 and 1.4 < heights.max() < 2
