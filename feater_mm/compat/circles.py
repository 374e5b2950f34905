"""Let MMPose's visualiser draw keypoints with OpenCV.

It takes ``int`` of a radius that is an array of one element, which NumPy refuses.
"""

from typing import Any

import numpy as np
from mmpose.visualization.opencv_backend_visualizer import OpencvBackendVisualizer

_stock_draw = OpencvBackendVisualizer.draw_circles


def _draw_circles(self: Any, center: Any, radius: Any, *args: Any, **kwargs: Any) -> Any:
    radius = np.squeeze(radius) if self.backend == "opencv" else radius
    return _stock_draw(self, center, radius, *args, **kwargs)


def install() -> None:
    """Its subclasses, ours among them, inherit the change."""
    OpencvBackendVisualizer.draw_circles = _draw_circles
