"""Write a crowd in each format, from the formats' descriptions: nothing of the package.

Each writer takes the crowd and a path, and returns the images' paths below the image folder.
"""

import json
import pickle

import numpy as np
from scipy.spatial.transform import Rotation

from tests.people import HEIGHT, INTRINSICS, WIDTH, pixels

FOCAL, CENTRE = [500, 500], [165, 135]
LEFT_LEG, RIGHT_LEG = ([side + part for part in ("hip", "knee", "ankle")] for side in "lr")
LEFT_ARM, RIGHT_ARM = ([side + part for part in ("shoulder", "elbow", "wrist")] for side in "lr")
H36M = ["pelvis", *LEFT_LEG, *RIGHT_LEG, "torso", "neck", "nose", "head", *LEFT_ARM, *RIGHT_ARM]
RIGHT_FIRST = ["pelvis", *RIGHT_LEG, *LEFT_LEG, *H36M[7:]]
HP17 = ["head", "neck", *RIGHT_ARM, *LEFT_ARM, *RIGHT_LEG, *LEFT_LEG, "pelvis", "torso", "nose"]
HP28 = [*"---", "torso", "pelvis", "neck", "nose", "head", "-", *LEFT_ARM, *"--", *RIGHT_ARM, "-"]
HP28 += [*LEFT_LEG, *"--", *RIGHT_LEG, *"--"]
J24 = [*RIGHT_LEG[::-1], *LEFT_LEG, *RIGHT_ARM[::-1], *LEFT_ARM]
J24 += ["neck", "-", "pelvis", "-", "torso", "nose", "head", *"-----"]
COCO = [*"-----", *np.ravel([LEFT_ARM + LEFT_LEG, RIGHT_ARM + RIGHT_LEG], "F")]
H36M_SLOTS = [148, 145, 4, 7, 144, 5, 8, 150, 146, 152, 147, 16, 18, 20, 17, 19, 21]
HYBRIK_SLOTS = [*range(15), 22, *range(16, 22), 66, 71, 15, 68, 73, 60, 63]
ACTIONS = [(2, "Directions"), (14, "Walking")]


def in_order(person, names):
    """(J, 4) joints with a confidence; a joint that the people lack is all zeros."""
    return np.array(
        [[*person.h36m[H36M.index(name)], 1] if name in H36M else [0] * 4 for name in names]
    )


def in_pixels(joints):
    known = joints[:, 3:]
    return np.hstack([pixels(joints[:, :3] + 1 - known), known]) * known


def xywh(person):
    return [*person.box[:2], *(person.box[2:] - person.box[:2] + 1)]


def crop_side(person):
    return 1.2 * (person.box[2:] - person.box[:2]).max()


def dump(path, images, annotations, **more):
    path.parent.mkdir(parents=True, exist_ok=True)
    document = {"images": images, "annotations": annotations, **more}
    path.write_text(json.dumps(document, default=lambda array: array.tolist()))


def image_records(names, **more):
    return [
        dict(id=i, file_name=name, width=WIDTH, height=HEIGHT, **more)
        for i, name in enumerate(names)
    ]


def hybrik_h36m(crowd, path, complete=True):
    folders = [f"s_09_act_{ACTIONS[i % 2][0]:02}_subact_01_ca_01" for i in range(len(crowd))]
    names = [f"{folder}/{folder}_{i + 1:06}.jpg" for i, folder in enumerate(folders)]
    annotations = []
    for index, person in enumerate(crowd):
        joints = person.joints[: 29 if complete else 24] * 1000
        record = dict(image_id=index, bbox=xywh(person), h36m_joints=person.h36m * 1000)
        record |= dict(smpl_joints=joints.ravel(), thetas=person.pose, betas=person.betas)
        if complete:
            angle = person.twists
            record["angle_twist"] = dict(angle=angle, cos=np.cos(angle), sin=np.sin(angle))
        annotations.append(record)
    dump(path, image_records(names, cam_param=dict(f=FOCAL, c=CENTRE)), annotations)
    return names


def hybrik_h36m_without_leaves(crowd, path):
    return hybrik_h36m(crowd, path, complete=False)


def hybrik_pw3d(crowd, path, count=24):
    names = [f"image_{i:05}.jpg" for i in range(len(crowd))]
    annotations = [
        dict(
            id=100 + index,
            image_id=index,
            bbox=xywh(person),
            smpl_param=dict(pose=person.pose.ravel(), shape=person.betas),
            smpl_joint_cam=person.joints[:count],
            smpl_joint_img=np.hstack([pixels(person.joints), person.joints[:, 2:]])[:count],
            h36m_joints=person.h36m - person.h36m[0],
        )
        for index, person in enumerate(crowd)
    ]
    images = image_records(names, sequence="park_00", cam_param=dict(focal=FOCAL, princpt=CENTRE))
    dump(path, images[::-1], annotations)  # joined by id, not by position
    return [f"park_00/{name}" for name in names]


def hybrik_pw3d_with_leaves(crowd, path):
    return hybrik_pw3d(crowd, path, 29)


def hybrik_hp3d_train(crowd, path, order=HP28, **more):
    names = [f"TS1/imageSequence/img_{i:06}.jpg" for i in range(len(crowd))]
    annotations = [
        dict(
            image_id=i,
            bbox=xywh(person),
            keypoints_cam=in_order(person, order)[:, :3] * 1000,
            **more,
        )
        for i, person in enumerate(crowd)
    ]
    camera = dict(intrinsic_param=np.hstack([INTRINSICS, np.zeros((3, 1))]))
    dump(path, image_records(names, cam_param=camera), annotations)
    return names


def hybrik_hp3d_test(crowd, path):
    return hybrik_hp3d_train(crowd, path, HP17, activity_id=3)


def spin(crowd, path, order=J24, with_body=True, centred=True):
    names = [f"S9_{ACTIONS[i % 2][1]}_1.60457274_{i:06}.jpg" for i in range(len(crowd))]
    joints = np.array([in_order(person, order) for person in crowd])
    fields = dict(
        imgname=np.array(names, "S"),  # as Python 2 wrote them
        center=[(person.box[:2] + person.box[2:]) / 2 for person in crowd],
        scale=[crop_side(person) / 200 for person in crowd],
        part=[in_pixels(person) for person in joints],
    )
    if centred:
        joints[..., :3] -= joints[:, [order.index("pelvis")], :3] * joints[..., 3:]
    if with_body:
        fields |= dict(pose=[p.pose.ravel() for p in crowd], shape=[p.betas for p in crowd])
    np.savez(path, S=joints, **fields)
    return names


def mmpose_h36m(crowd, path):
    return spin(crowd, path, RIGHT_FIRST, with_body=False, centred=False)


def mmpose_hp3d(crowd, path):
    return spin(crowd, path, HP17, with_body=False, centred=False)


def _in_slots(key, values, slots, compressed):
    full, mask = np.zeros((len(values), 190, np.shape(values)[2])), np.zeros(190, np.uint8)
    full[:, slots], mask[slots] = values, 1
    return {key: full[:, mask == 1] if compressed else full, f"{key}_mask": mask}


def _human_data(crowd, path, compressed, **fields):
    names = [f"S9/images/S9_{ACTIONS[i % 2][1]}.5413_{i:06}.jpg" for i in range(len(crowd))]
    boxes = [
        [*((p.box[:2] + p.box[2:] - crop_side(p)) / 2), crop_side(p), crop_side(p), 1]
        for p in crowd
    ]
    flags = {
        "__data_len__": len(crowd),
        "__key_strict__": False,
        "__keypoints_compressed__": compressed,
    }
    np.savez(path, image_path=names, config="h36m", **flags, **{"bbox_xywh": boxes, **fields})
    return names


def human_data(crowd, path, compressed=True):
    joints = np.array([in_order(person, H36M) for person in crowd])
    pose, betas = np.array([p.pose for p in crowd]), np.array([p.betas for p in crowd])
    return _human_data(
        crowd,
        path,
        compressed,
        **_in_slots(
            "keypoints2d", [in_pixels(person) for person in joints], H36M_SLOTS, compressed
        ),
        **_in_slots("keypoints3d", joints - joints[:, :1] * [1, 1, 1, 0], H36M_SLOTS, compressed),
        smpl=dict(global_orient=pose[:, 0], body_pose=pose[:, 1:], betas=betas),
    )


def human_data_uncompressed(crowd, path):
    return human_data(crowd, path, compressed=False)


def human_data_hybrik(crowd, path):
    def confident(values):
        return np.concatenate([values, np.ones_like(values[..., :1])], -1)

    joints, h36m = (1000 * np.array([getattr(p, key) for p in crowd]) for key in ("joints", "h36m"))
    uvd = np.concatenate([pixels(joints), joints[..., 2:] - joints[:, :1, 2:]], -1)
    phi = np.array([np.stack([np.cos(p.twists), np.sin(p.twists)], 1) for p in crowd])
    return _human_data(
        crowd,
        path,
        True,
        **_in_slots("keypoints3d", confident(uvd), HYBRIK_SLOTS, True),
        **_in_slots("keypoints3d_cam", confident(joints), HYBRIK_SLOTS, True),
        **_in_slots("keypoints3d17_relative", confident(h36m - h36m[:, :1]), H36M_SLOTS, True),
        smpl=dict(
            thetas=np.array([p.pose for p in crowd]), betas=np.array([p.betas for p in crowd])
        ),
        bbox_xywh=[[*p.box, 1] for p in crowd],  # These converters store corners.
        depth_factor=[2000.0] * len(crowd),
        phi=phi,
        phi_weight=np.ones_like(phi),
    )


def raw_pw3d(crowd, path, gender="n"):
    """Each person is an actor of one valid frame, seen by a camera that moves through the world."""
    count = len(crowd)
    turns, shifts = Rotation.random(count, 1), np.random.default_rng(1).normal(size=(count, 3))
    to_camera = np.tile(np.eye(4), (count, 1, 1))
    to_camera[:, :3, :3], to_camera[:, :3, 3] = turns.as_matrix(), shifts
    sequence = dict(sequence="park_00", cam_poses=to_camera, cam_intrinsics=INTRINSICS)
    actors = []
    for frame, person in enumerate(crowd):
        pose, to_world = person.pose.copy(), turns[frame].inv()
        pose[0] = (to_world * Rotation.from_rotvec(pose[0])).as_rotvec()
        trans = to_world.apply(person.joints[0] - shifts[frame]) - person.rest_pelvis
        corners = np.vstack([person.box.reshape(2, 2).T, [0.9, 0.9]])
        actors.append(
            dict(
                genders=gender,
                poses=np.tile(pose.ravel(), (count, 1)),
                trans=np.tile(trans, (count, 1)),
                betas=np.append(person.betas, np.zeros(290)),
                poses2d=np.tile(np.hstack([corners, np.zeros((3, 16))]), (count, 1, 1)),
                campose_valid=np.arange(count) == frame,
            )
        )
    sequence |= {key: [actor[key] for actor in actors] for key in actors[0]}
    path.write_bytes(pickle.dumps(sequence, protocol=2))
    return [f"park_00/image_{i:05}.jpg" for i in range(count)]


def coco(crowd, path, order=COCO):
    names = [f"{i:012}.jpg" for i in range(len(crowd))]
    annotations = []
    for index, person in enumerate(crowd):
        keypoints = in_pixels(in_order(person, order)) * [1, 1, 2]
        annotations.append(
            dict(
                id=index + 1, image_id=index, category_id=1, iscrowd=0, bbox=xywh(person), area=9000
            )
            | dict(keypoints=keypoints.ravel(), num_keypoints=np.count_nonzero(keypoints[:, 2]))
        )
    dump(path, image_records(names), annotations, categories=[dict(id=1, name="person")])
    return names


def lsp(crowd, path):
    return coco(crowd, path, J24[:14])
