"""Short videos with known contents."""

from fractions import Fraction

import av
import numpy as np
import torch
from scipy.spatial.transform import Rotation

from feater_mm.body import Body
from feater_mm.geometry.skeleton import COCO_NAMES, JOINT_NAMES, POINT_NAMES
from feater_mm.structures.camera import Camera
from feater_mm.structures.clip import ModelInfo
from feater_mm.structures.person import Frame, Person
from feater_mm.synthetic.photos import Photos
from feater_mm.synthetic.scene import SceneRenderer
from tests.paths import PHOTOS

BODY = Body()
SIZE = 384
INTRINSICS = np.array([[500, 0, 191.5], [0, 500, 191.5], [0, 0, 1]], np.float32)
CAMERA = Camera((SIZE, SIZE), INTRINSICS, "given")
LINKS = [(5, 7), (7, 9), (6, 8), (8, 10), (5, 11), (6, 12), (11, 13), (13, 15), (12, 14), (14, 16)]
MODEL = ModelInfo("truth", list(COCO_NAMES), list(POINT_NAMES), list(JOINT_NAMES), LINKS, BODY)


def pose(yaw=0.0, stride=0.0, punch=0.0):
    """Upright in camera axes with the arms down. Yaw 0 faces the camera, and 90 looks right."""
    degrees = np.zeros((24, 3))
    degrees[[1, 2, 4, 5], 0] = -25 * stride, 25 * stride, 12 - 12 * stride, 12 + 12 * stride
    degrees[16], degrees[18] = (0, 0, -72), (0, -25, 0)
    degrees[17], degrees[19] = (0, 85 * punch, 72 * (1 - punch)), (0, 100 * (1 - punch), 0)
    rotations = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    rotations[0] = Rotation.from_euler("yx", [yaw, 180], degrees=True).as_matrix()
    return rotations.astype(np.float32)


def person(rotations, pelvis, betas=(0,) * 10, track_id=0):
    betas, pelvis = np.float32(betas), np.float32(pelvis)
    vertices, points = (
        a[0].numpy() + pelvis
        for a in BODY(torch.tensor(rotations)[None], torch.tensor(betas)[None])
    )
    pixels = (points @ INTRINSICS.T)[:, :2] / points[:, 2:]
    rest = BODY.rest_points(torch.tensor(betas)[None])[0, 0].numpy()
    return Person(
        np.concatenate([pixels.min(0) - 8, pixels.max(0) + 8]),
        1.0,
        track_id,
        pixels[[29, 30, 31, 32, 33, 16, 17, 18, 19, 20, 21, 34, 35, 4, 5, 7, 8]],
        np.ones(17, np.float32),
        *(points[:29], vertices, INTRINSICS, rotations, betas, pelvis - rest),
        *(pixels, np.ones(len(pixels), np.float32)),
    )


def frames_of(times, people):
    blank = np.zeros((SIZE, SIZE, 3), np.uint8)
    return [
        Frame(i, float(t), shown, blank, CAMERA)
        for i, (t, shown) in enumerate(zip(times, people, strict=True))
    ]


_RENDERER = SceneRenderer(BODY, None, Photos(PHOTOS))
_RENDERER.photos.paths = [PHOTOS / "coffee.png"]


def photograph(people, intrinsics=INTRINSICS, seed=5):
    """The people dressed, each the same in every frame, against a plain wall."""
    canvas = np.linspace(0.85, 0.55, SIZE, dtype=np.float32)[:, None, None] * np.ones(
        (SIZE, 3), np.float32
    )
    if people:
        skins = np.array([one.vertices_cam for one in people])
        _RENDERER.draw_people(np.random.default_rng(seed), canvas, skins, intrinsics)
    return (255 * canvas.clip(0, 1)).astype(np.uint8)


def write_video(path, images, times, matrix=None, **options):
    """Lossless H.264, which allows odd sizes."""
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(
            "libx264rgb", options={"qp": "0", "preset": "ultrafast", "g": "5"}
        )
        (stream.height, stream.width), stream.pix_fmt = images[0].shape[:2], "rgb24"
        stream.time_base = stream.codec_context.time_base = Fraction(1, 60000)
        for image, time in zip(images, times, strict=True):
            picture = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")
            picture.pts, picture.time_base = round(60000 * time), Fraction(1, 60000)
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    if matrix:  # A phone records its turn or mirror as a matrix in the track's header.
        data = bytearray(path.read_bytes())
        at = data.rindex(b"tkhd") + 44
        data[at : at + 20] = (np.insert(matrix, 2, 0) << 16).astype(">i4").tobytes()
        path.write_bytes(data)
    return path


def write_yuv(path, planes, pixels, options=None, stamps=None, **tags):
    """Planes (T, 3, H, W) of Y, Cb and Cr, as they are."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 25, {"qp": "1", "bf": "0", **(options or {})})
        (stream.height, stream.width), stream.pix_fmt = planes.shape[2:], pixels
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)
        packets = []
        for frame in planes:
            picture = av.VideoFrame(stream.width, stream.height, pixels)
            for plane, values in zip(picture.planes, frame, strict=True):
                rows = np.frombuffer(plane, planes.dtype).reshape(plane.height, -1)
                rows[:, : stream.width] = values
            packets += stream.encode(picture)
        for index, packet in enumerate(packets + stream.encode()):
            packet.pts = packet.dts = stamps[index] if stamps else index
            packet.time_base = Fraction(1, 25)
            container.mux(packet)
    return path
