"""From a dataset's labels to the mesh head's targets."""

from typing import Literal

import cv2
import numpy as np
import torch
from mmcv.transforms import BaseTransform
from mmpose.datasets.transforms import TopdownAffine
from mmpose.registry import TRANSFORMS
from mmpose.structures.bbox import get_warp_matrix
from torch import Tensor

from feater_mm.crops import BOX_MARGIN, MEAN_RGB, averaged_warp, oversampling, shade_outside
from feater_mm.datasets.visibility import visibility_of_coco, visibility_of_labelled
from feater_mm.geometry.camera import RELEASED_FOCAL
from feater_mm.geometry.rotations import twist
from feater_mm.geometry.skeleton import (
    MIRROR,
    NUM_BETAS,
    NUM_POINTS,
    NUM_ROTATIONS,
    TWIST_MIRROR,
    mirror_points,
    mirror_rotations,
    mirror_twists,
    point_of_keypoint,
    with_hips_as_labelled,
)
from feater_mm.targets import MeshTargets, Visibility, point_targets


@TRANSFORMS.register_module()
class KeypointsToPoints(BaseTransform):
    """Place a 2D dataset's keypoints among ``POINT_NAMES``, by name. Others are dropped.

    Required Keys: dataset, keypoints, keypoints_visible; optionally raw_ann_info
    Modified Keys: keypoints, keypoints_visible, flip_indices
    Added Keys: visibility

    Args:
        labels: What the labels say of visibility. ``"partial"``: a labelled point is present.
            ``"coco"``: also, an unlabelled one is absent, and the flag 1 means hidden.
            ``"model"``: nothing, since the model that made them guesses what it cannot see.
    """

    def __init__(self, labels: Literal["partial", "coco", "model"] = "partial") -> None:
        if labels not in ("partial", "coco", "model"):
            raise ValueError(f"Expected labels to be partial, coco or model, not {labels!r}")
        self.labels = labels

    def transform(self, results: dict) -> dict:
        keypoints = np.zeros((1, NUM_POINTS, 2), np.float32)
        labelled = np.zeros((1, NUM_POINTS), np.float32)
        flags = np.full(NUM_POINTS, -1)
        # The public property would copy the whole metainfo for every sample.
        for index, name in results["dataset"]._metainfo["keypoint_id2name"].items():
            if (point := point_of_keypoint(name)) is not None:
                keypoints[:, point] = results["keypoints"][:, index]
                labelled[:, point] = results["keypoints_visible"][:, index]
                if self.labels == "coco":
                    flags[point] = results["raw_ann_info"]["keypoints"][3 * index + 2]
        if self.labels == "coco":
            visibility = visibility_of_coco(flags)[None]
        else:
            visibility = visibility_of_labelled((labelled > 0) & (self.labels == "partial"))
        return {
            **results,
            "keypoints": keypoints,
            "keypoints_visible": labelled,
            "visibility": visibility,
            "flip_indices": MIRROR,
        }


@TRANSFORMS.register_module()
class HipsAsLabelled(BaseTransform):
    """Move a rendered person's 2D photo hips to where COCO's labels would have them.

    Required Keys: keypoints
    Modified Keys: keypoints
    """

    def transform(self, results: dict) -> dict:
        keypoints = with_hips_as_labelled(torch.from_numpy(results["keypoints"]))
        return {**results, "keypoints": keypoints.numpy()}


@TRANSFORMS.register_module()
class SmoothAffine(TopdownAffine):
    """``TopdownAffine`` that averages when it shrinks, so that a large photo does not alias.

    Required Keys: img, bbox_center, bbox_scale; optionally bbox_rotation, keypoints
    Modified Keys: img, bbox_scale
    Added Keys: input_size, input_center, input_scale, transformed_keypoints
    """

    def transform(self, results: dict) -> dict:
        image, size = results["img"], np.array(self.input_size)
        results = super().transform(results)
        if (factor := oversampling(results["input_scale"][0] / size[0])) > 1:
            results["img"] = averaged_warp(image, _crop_warp(results)[:2], size, factor)
        return results


@TRANSFORMS.register_module()
class ShadeOutsideBox(BaseTransform):
    """Fade a crop towards grey outside the person's box, which tells the network whom to pose.

    Required Keys: img, bbox, input_size, input_center, input_scale; optionally keypoints,
        keypoints_visible, transformed_keypoints
    Modified Keys: img

    Args:
        from_keypoints: For training: draw a box around the labelled points, which may have been
            turned, as loosely as annotators and detectors do, and at times too tightly.
        whole_person: With that, also take in what the labels leave out of the dataset's box.
        blank_patches: The side of a backbone's patches. Those that do not touch the box get the
            mean colour, which ``DINOv2`` can skip.
    """

    def __init__(
        self, from_keypoints: bool = False, whole_person: bool = False, blank_patches: int = 0
    ) -> None:
        self.from_keypoints, self.whole_person = from_keypoints, whole_person
        self.blank_patches = blank_patches

    def transform(self, results: dict) -> dict:
        warp, given = _crop_warp(results)[:2], results["bbox"].reshape(2, 2)
        corners = cv2.transform(given[None], warp)[0]
        margins = np.full((2, 2), BOX_MARGIN)
        if self.from_keypoints:
            shown = (results["keypoints_visible"] > 0) & _in_box(results)
            if self.whole_person:  # A turned person is about as wide as the ellipse in their box.
                radii = np.linalg.norm(warp[:, :2] * np.ptp(given, axis=0) / 2, axis=1)
                ellipse = corners.mean(0) + np.outer([-1, 1], radii)
                corners = np.vstack([ellipse, results["transformed_keypoints"][shown]])
                margins -= BOX_MARGIN / 2  # Such a box is less tight than one around joints.
            elif shown.sum() > 1:
                corners = results["transformed_keypoints"][shown]
            looseness = np.random.choice([0.01, 0.05, 0.2], p=[0.25, 0.6, 0.15])
            margins += np.random.exponential(looseness * (0.6 if self.whole_person else 1), (2, 2))
            if np.random.rand() < (0.1 if self.whole_person else 0.25):
                # A tracked box lags, and must not trap a moving limb.
                side, axis = np.random.randint(2, size=2)
                share = np.ptp(corners[:, axis]) / (np.ptp(corners, axis=0).max() + 1e-6)
                max_cut = 0.1 if self.blank_patches else 0.3
                margins[side, axis] = -np.random.uniform(0, max_cut) * share
        margins *= np.ptp(corners, axis=0).max()
        box = np.stack([corners.min(0) - margins[0], corners.max(0) + margins[1]])
        shaded = shade_outside(results["img"], box, self.blank_patches, MEAN_RGB[::-1])
        return {**results, "img": shaded}


def _in_box(results: dict) -> np.ndarray:
    """Whether each keypoint (1, K) is in the person's box, or nearly."""
    low, high = np.sort(results["bbox"].reshape(2, 2), 0)
    slack = 0.02 * (high - low).max()
    return ((results["keypoints"] >= low - slack) & (results["keypoints"] <= high + slack)).all(-1)


def _rotation_degrees(results: dict) -> float:
    return float(results["bbox_rotation"][0]) if "bbox_rotation" in results else 0.0


def _crop_warp(results: dict) -> np.ndarray:
    """The (3, 3) map from the image, already flipped, to the crop."""
    centre, scale, size = (results[f"input_{key}"] for key in ("center", "scale", "size"))
    return np.vstack([get_warp_matrix(centre, scale, _rotation_degrees(results), size), [0, 0, 1]])


@TRANSFORMS.register_module()
class GenerateMeshTargets(BaseTransform):
    """Make ``MeshTargets``, after the crop and before ``PackPoseInputs``.

    MMPose's flip and crop move only the 2D labels. This carries the 3D ones after them: first the
    mirror, then the turn about the camera's axis. A sample with ``intrinsics`` also gets
    ``intrinsics_crop`` and ``pelvis_cam``, which project the 3D targets exactly onto the crop.

    Required Keys: bbox, img_shape, input_size, input_center, input_scale, keypoints,
        keypoints_visible, transformed_keypoints; optionally flip, bbox_rotation, visibility,
        points_cam, points_cam_visible, rotations, betas, twists, twists_visible, intrinsics
    Added Keys: label_mapping_table, target_*

    Args:
        focal: The crop camera's focal length, as in the model's lifting head.
        drop_outside: Give no ``uvd`` weight to 3D points outside the heatmap volume.
    """

    def __init__(self, focal: float = RELEASED_FOCAL, drop_outside: bool = False) -> None:
        self.focal, self.drop_outside = focal, drop_outside

    def transform(self, results: dict) -> dict:
        def label(key: str, *shape: int) -> Tensor:
            stored = results.get(key)
            return torch.zeros(1, *shape) if stored is None else torch.tensor(stored).float()

        points = label("points_cam", NUM_POINTS, 3)
        points_weights = label("points_cam_visible", NUM_POINTS)
        rotations = label("rotations", NUM_ROTATIONS, 3, 3)
        twists = label("twists", NUM_ROTATIONS - 1, 2)
        twist_weights = label("twists_visible", NUM_ROTATIONS - 1)
        intrinsics = label("intrinsics", 3, 3)
        if results.get("flip"):
            if results["flip_direction"] != "horizontal":
                raise ValueError("3D labels follow horizontal flips only")
            points, points_weights = mirror_points(points), points_weights[:, MIRROR]
            twists, twist_weights = mirror_twists(twists), twist_weights[:, TWIST_MIRROR]
            rotations = mirror_rotations(rotations)
            intrinsics[:, 0, 2] = results["img_shape"][1] - 1 - intrinsics[:, 0, 2]
        angle = -np.radians(_rotation_degrees(results))
        roll = twist(
            torch.tensor([0, 0, 1.0]), torch.tensor([np.cos(angle), np.sin(angle)]).float()
        )
        points, rotations[:, 0] = points @ roll.T, roll @ rotations[:, 0]

        labelled = (label("keypoints_visible") > 0).float()
        uv = label("transformed_keypoints") / torch.tensor(results["input_size"]) - 0.5
        targets = point_targets(uv, labelled, points, points_weights, self.focal, self.drop_outside)
        targets["in_view"] *= torch.from_numpy(_in_box(results))
        if "visibility" in results:
            states = torch.tensor(results["visibility"])
            if results.get("flip"):
                states = states[:, MIRROR]
        else:
            states = torch.tensor(visibility_of_labelled(labelled.numpy() > 0))
        targets |= {
            "visibility": states.masked_fill(labelled > targets["in_view"], Visibility.ABSENT),
            "rotations": rotations,
            "betas": label("betas", NUM_BETAS),
            "body_weights": torch.tensor([float("rotations" in results)]),
            "twists": twists,
            "twist_weights": twist_weights,
        }
        if "intrinsics" in results:
            targets["intrinsics_crop"] = (
                torch.tensor(_crop_warp(results)).float() @ intrinsics @ roll.T
            )
            targets["pelvis_cam"] = points[:, 0]
        labels = {f"target_{key}": value.numpy() for key, value in targets.items()}
        return {
            **results,
            **labels,
            "label_mapping_table": {f"target_{key}": key for key in targets},
        }


@TRANSFORMS.register_module()
class PackMeshTargets(BaseTransform):
    """In place of ``PackPoseInputs``, in training: a crop and its targets, for ``packed_collate``.

    Making a ``PoseDataSample`` of each crop takes as long as all of its augmentation.

    Required Keys: img, target_*
    Added Keys: inputs, targets, in place of all others
    """

    def transform(self, results: dict) -> dict:
        targets = (torch.as_tensor(results[f"target_{key}"][0]) for key in MeshTargets._fields)
        crop = torch.from_numpy(np.stack(cv2.split(results["img"])))
        return {"inputs": crop, "targets": MeshTargets(*targets)}
