"""MMPose's ``init_model`` and ``inference_topdown``, with your own box.

python examples/inference_topdown.py photo.jpg X1 Y1 X2 Y2
"""

import sys

import feater_mm.plugin  # noqa: F401  (before MMPose, which else needs the compiled mmcv)

# isort: split
from mmpose.apis import inference_topdown, init_model

from feater_mm.geometry.placement import place_prediction
from feater_mm.zoo import find_model

photo, *box = sys.argv[1:]
model = init_model(find_model("feater-open").config, "feater://feater-open", device="cpu")
for sample in inference_topdown(model, photo, [list(map(float, box))]):
    person = sample.pred_instances
    # The mesh comes about its pelvis, as seen in the crop. This moves it into the photo's camera.
    vertices_cam = place_prediction(sample.to_dict()).apply(person.vertices)[0]
    print("nose:", *person.keypoints[0, 0].round(1))
    print("mesh:", len(vertices_cam), f"vertices, {vertices_cam[:, 2].mean():.2f} m away")
