import numpy as np
from mmpose.visualization import PoseLocalVisualizer

import feater_mm.plugin  # noqa: F401


def test_mmposes_visualiser_draws_a_keypoint_with_opencv():
    visualiser = PoseLocalVisualizer(name="circles", backend="opencv")
    visualiser.set_image(np.zeros((20, 20, 3), np.uint8))
    visualiser.draw_circles(np.array([10, 10]), radius=np.array([3]), face_colors=(255, 0, 0))
    disc = np.hypot(*(np.indices((20, 20)) - 10)) <= 3
    assert np.array_equal(visualiser.get_image()[..., 0] > 0, disc)
