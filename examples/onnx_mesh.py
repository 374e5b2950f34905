"""From a photo to a placed mesh with the exported graph. Needs neither torch nor feater_mm.

feater export --out feater.onnx
python examples/onnx_mesh.py feater.onnx photo.jpg X1 Y1 X2 Y2 FOCAL_PIXELS mesh.obj
"""

import json
import sys

import cv2
import numpy as np
import onnxruntime
from scipy.spatial.transform import Rotation


def cut(photo, box, settings):
    """The normalised crop (1, 3, S, S) of a box (2, 2), and its side in the photo."""
    size, extent = settings["input_size"][0], np.ptp(box, axis=0).max()
    side = settings["padding"] * extent
    zoom = size / side
    shift = size / 2 - zoom * box.mean(0)
    # A large person is sampled finely and averaged, so that the crop does not alias.
    fine = int(np.clip(round(1 / zoom), 1, 8)) if settings["antialias"] else 1
    warp = np.column_stack([fine * zoom * np.eye(2), fine * shift + (fine - 1) / 2])
    crop = cv2.warpAffine(photo, warp, (fine * size,) * 2)
    crop = cv2.resize(crop, (size, size), interpolation=cv2.INTER_AREA)
    if settings["shade"]:  # This tells the network whom to pose.
        inside = (zoom * (box + 0.05 * extent * np.array([[-1], [1]])) + shift).round()
        crop = keep(crop, inside, cv2.convertScaleAbs(crop, alpha=0.4, beta=0.6 * 118))
        if patch := settings["blank_patches"]:
            near = patch * np.array([np.floor(inside[0] / patch), np.ceil(inside[1] / patch)])
            crop = keep(crop, near, np.full_like(crop, np.round(settings["mean"])))
    crop = (crop - settings["mean"]) / settings["std"]
    return crop.transpose(2, 0, 1)[None].astype(np.float32), side


def keep(crop, box, background):
    (left, top), (right, bottom) = box.clip(0).astype(int)
    background[top:bottom, left:right] = crop[top:bottom, left:right]
    return background


def place(points, rays, scores, centre_ray):
    """The rotation and shift that lay the body's points (P, 3) on the camera's rays (P, 3)."""
    # The network sees its crop as if the camera pointed at it.
    view = Rotation.align_vectors([centre_ray], [[0, 0, 1]])[0].as_matrix()
    seen = rays @ view
    slopes = seen[:, :2] / seen[:, 2:]
    # Each point asks for: shift_xy - slope * shift_z = slope * z - xy.
    rows = np.concatenate([np.tile(np.eye(2), (len(points), 1, 1)), -slopes[..., None]], 2)
    gaps = slopes * points[:, 2:] - points[:, :2]
    weights = np.hypot(scores, 0.02)[:, None]
    rows, gaps = (weights[..., None] * rows).reshape(-1, 3), (weights * gaps).ravel()
    return view, view @ np.linalg.lstsq(rows, gaps, rcond=None)[0]


graph, photo_path, *corners, focal, out = sys.argv[1:]
session = onnxruntime.InferenceSession(graph)
metadata = session.get_modelmeta().custom_metadata_map
photo, box = cv2.imread(photo_path)[..., ::-1], np.array(corners, float).reshape(2, 2)

crop, side = cut(photo, box, json.loads(metadata["crop"]))
names = ["vertices", "points_cam", "points_uv", "point_scores"]
vertices, points, uv, scores = (batch[0] for batch in session.run(names, {"crops": crop}))

pixels = box.mean(0) + side * np.vstack([uv, [0, 0]])  # with the crop's centre last
principal_point = (np.array(photo.shape[1::-1]) - 1) / 2
rays = np.column_stack([(pixels - principal_point) / float(focal), np.ones(len(pixels))])
view, pelvis = place(points, rays[:-1], scores, rays[-1])

with open(out, "w") as file:  # noqa: PTH123
    np.savetxt(file, vertices @ view.T + pelvis, "v %.5f %.5f %.5f")  # metres; y down, z forward
    np.savetxt(file, np.array(json.loads(metadata["faces"])) + 1, "f %d %d %d")
print(f"Wrote {out}. The pelvis is {pelvis[2]:.2f} m from the camera.")
