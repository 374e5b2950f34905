import cv2
import numpy as np
import pytest
import skimage.data

from feater_mm.motion.panning import follow_camera, is_moving
from feater_mm.structures.camera import Camera
from feater_mm.tracking.background import BackgroundTracker

SCENE = cv2.resize(skimage.data.coffee(), (1200, 800))
LENS = Camera.from_focal((640, 360), 700, "given")


def seen_after(yaw):
    """The view of a camera that has turned to the right by so many degrees."""
    turn = cv2.Rodrigues(np.radians([0, yaw, 0.0]))[0]
    wide = np.array([[700, 0, 600], [0, 700, 400], [0, 0, 1]])
    to_scene = wide @ turn @ np.linalg.inv(LENS.intrinsics)
    return cv2.warpPerspective(
        SCENE, to_scene, LENS.size, flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    )


def followed(images, boxes=()):
    tracker = BackgroundTracker()
    shown = tuple(tracker.follow(image, boxes) for image in images)
    camera = Camera(LENS.size, LENS.intrinsics, "given", backgrounds=shown)
    return follow_camera(camera, np.arange(len(shown)) / 30), [
        at for at, b in enumerate(shown) if b.is_cut
    ]


def test_a_pan_is_measured_past_a_caption_and_a_person():
    images = [seen_after(yaw) for yaw in np.linspace(-8, 8, 21)]
    for image in images:
        cv2.putText(image, "9.98", (10, 50), cv2.FONT_HERSHEY_SIMPLEX, 1.5, (255, 255, 255), 4)
        image[60:340, 250:400] = skimage.data.astronaut()[:280, 150:300]
    camera, cuts = followed(images, [np.array([250, 60, 400, 340])])
    turned = camera.world_from_cam[0, :3, :3].T @ camera.world_from_cam[-1, :3, :3]
    assert np.degrees(cv2.Rodrigues(turned)[0][:, 0]) == pytest.approx([0, 16, 0], abs=0.4)
    assert not cuts and camera.zoom is None


def test_noise_and_a_flash_neither_move_a_fixed_camera_nor_cut():
    rng = np.random.default_rng(0)
    noisy = (
        seen_after(0) * (1 + 0.5 * (at == 5)) + rng.normal(0, 4, (360, 640, 1)) for at in range(10)
    )
    camera, cuts = followed([image.clip(0, 255).astype(np.uint8) for image in noisy])
    assert not is_moving(camera) and not cuts


def test_a_cut_is_found_in_its_frame():
    other = cv2.resize(skimage.data.rocket(), LENS.size)
    assert followed([seen_after(0), seen_after(1), seen_after(2), other, other])[1] == [3]


@pytest.mark.parametrize("size", [(1, 1), (3, 900), (40, 30)])
def test_blank_and_tiny_pictures_show_nothing(size):
    tracker, image = BackgroundTracker(), np.zeros((*size, 3), np.uint8)
    assert [tracker.follow(image, []).is_cut for _ in range(2)] == [False] * 2
    assert not len(tracker.edges(image, [], 0))
