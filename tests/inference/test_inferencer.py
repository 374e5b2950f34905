"""The packaged model and the default detector, which is downloaded on first use, on real photos."""

import itertools
import json
import pickle
import sys

import numpy as np
import pytest
import smplx
import torch
from mmpose.evaluation.functional.mesh_eval import compute_similarity_transform
from numpy.testing import assert_allclose
from PIL import ExifTags, Image
from scipy.spatial.transform import Rotation

from feater_mm import Inferencer
from feater_mm.backends import Runtime
from feater_mm.backends.eager import Backend
from feater_mm.body.files import OPEN_BODY
from feater_mm.errors import InputError
from feater_mm.inference.boxes import CheckedDetector
from feater_mm.media.images import read_picture
from feater_mm.utils.devices import choose_device
from tests import clips
from tests.paths import PHOTOS
from tests.photo import ASTRONAUT, BOX, CELL, LANDMARKS, tagged
from tests.workspace import finish, start


def projected(person, points):
    return (points @ person.intrinsics.T)[:, :2] / points[:, 2:]


def test_the_astronaut_is_found_with_a_mesh_on_her(inferencer):
    (person,) = inferencer(ASTRONAUT)
    assert_allclose(person.box, BOX, atol=20)
    found = dict(zip(inferencer.keypoint_names, person.keypoints, strict=True))
    points = (inferencer.body.point_regressor @ torch.tensor(person.vertices_cam)).numpy()
    points[:24] = person.joints_cam[:24]
    on_mesh = dict(zip(inferencer.info.point_names, projected(person, points), strict=True))
    for name, pixel in LANDMARKS.items():
        assert np.linalg.norm(found[name] - pixel) < (45 if "shoulder" in name else CELL), name
        assert np.linalg.norm(on_mesh[name] - pixel) < 55, name
    assert person.keypoint_scores[0] > 0.5 > person.keypoint_scores[-1]  # Her ankles are cut off.
    assert inferencer.faces.max() == len(person.vertices_cam) - 1


def test_nobody_means_no_people(inferencer):
    assert inferencer(PHOTOS / "coffee.png") == []
    assert inferencer(ASTRONAUT, boxes=[]) == []


def test_parameters_give_the_vertices_through_stock_smplx(inferencer):
    (person,) = inferencer(ASTRONAUT, [BOX])
    pose = torch.tensor(Rotation.from_matrix(person.rotations).as_rotvec()).float().view(1, 72)
    betas, translation = torch.tensor(person.betas)[None], torch.tensor(person.translation)[None]
    posed = smplx.SMPL(str(OPEN_BODY))(betas, pose[:, 3:], pose[:, :3], translation)
    assert_allclose(posed.vertices[0].detach(), person.vertices_cam, atol=1e-4)
    assert_allclose(posed.joints[0, :24].detach(), person.joints_cam[:24], atol=1e-4)


def test_people_share_one_camera_and_the_smaller_is_farther():
    scene, photo = Image.new("RGB", (1000, 520)), Image.open(ASTRONAUT)
    scene.paste(photo), scene.paste(photo.resize((256, 256)), (700, 100))
    inferencer = Inferencer(focal=1500, detector="a detector that is never loaded")
    near, *_, far = inferencer(scene, [BOX] * 8 + [np.array(BOX) / 2 + (700, 100, 700, 100)])
    assert (
        near.intrinsics.tolist()
        == far.intrinsics.tolist()
        == [[1500, 0, 499.5], [0, 1500, 259.5], [0, 0, 1]]
    )
    assert 1.6 < far.joints_cam[12, 2] / near.joints_cam[12, 2] < 2.5
    assert_allclose(projected(far, far.joints_cam)[16:18], far.keypoints[5:7], atol=20)
    assert far.track_id == 8


@pytest.mark.parametrize(
    "boxes",
    [
        [[1, 2, 3]],
        [1, 2, 3, 4],
        [[5, 5, 5, 9]],
        [[0, 0, np.nan, 9]],
        [[600, 0, 700, 9]],
        [[0.04, 0.03, 0.71, 1]],
        [[0, 0, 3e38, 3e38]],
        [[0, 0, 10**400, 9]],
    ],
)
def test_bad_boxes_are_refused(inferencer, boxes):
    with pytest.raises(InputError, match=r"(?i)box"):
        inferencer(ASTRONAUT, boxes)


def test_photos_of_nobody_give_nobody(inferencer, shared):
    folder = shared / "data/coco"
    document = json.loads((folder / "annotations/person_keypoints_train2017.json").read_text())
    with_people = {person["image_id"] for person in document["annotations"]}
    empty = [image["file_name"] for image in document["images"] if image["id"] not in with_people]
    assert [inferencer(folder / "train2017" / name) for name in empty] == [[]] * 6


def test_the_flip_test_corrects_half_a_pixel_sideways_only():
    found = []
    for flip_test in (False, True):
        inferencer = Inferencer(
            backend="torch", precision="full", device="cpu", flip_test=flip_test
        )
        head = inferencer.model.head
        # The same answer for both.
        head.solve_unskinned = lambda maps, *_, solve=head.solve_unskinned: solve(maps)
        found.append(inferencer(ASTRONAUT, [[100, 50, 300, 50 + 392 / 1.15]])[0].keypoints)
    assert np.allclose(found[1] - found[0], (-1, 0), atol=1e-3)  # A crop's pixel is two here.


def test_three_cameras_agree_on_one_moment(inferencer):
    limbs, views = [16, 17, 18, 19, 20, 21, 1, 2, 4, 5, 7, 8], []
    for yaw in (20, 130, 250):
        true = clips.person(clips.pose(yaw, 1, 0.6), (0, 0.1, 3.5))
        (found,) = inferencer(clips.photograph([true]), [true.box])
        views.append(found.joints_cam[limbs])
    for a, b in itertools.combinations(views, 2):
        assert np.linalg.norm(compute_similarity_transform(a, b) - b, axis=1).mean() < 0.09


def test_each_picture_is_placed_by_its_own_lens(inferencer, monkeypatch, tmp_path):
    def placed(millimetres):
        tags = {ExifTags.Base.FocalLengthIn35mmFilm: millimetres}
        path = tagged(Image.open(ASTRONAUT), tmp_path / "photo.jpg", tags)
        frame = inferencer.estimate(read_picture(path), [BOX])
        assert frame.people[0].intrinsics[0, 0] == frame.camera.focal
        return frame.camera, frame.people[0].joints_cam[12, 2]

    (wide, near), (long, far), (unknown, _) = placed(26), placed(104), placed(0)
    assert (wide.focal, wide.focal_source) == (pytest.approx(26 / 43.27 * 724.1, rel=1e-3), "exif")
    assert 3 < far / near < 5 and long.focal == pytest.approx(4 * wide.focal)
    assert unknown.focal_source == "assumed" and 24 < unknown.focal / wide.focal * 26 < 35
    monkeypatch.setattr(inferencer, "focal", 900)
    assert (placed(26)[0].focal, placed(26)[0].focal_source) == (900, "given")


def test_crops_of_different_pictures_share_a_batch(inferencer):
    frames = [inferencer.estimate(read_picture(ASTRONAUT), [BOX])]
    frames.append(inferencer.estimate(read_picture(frames[0].image[:400, 50:]), [[0, 9, 300, 400]]))
    crops = [
        inferencer.estimator.crop(f.image, f.people[0].box[None], np.ones(1), f.camera)[0]
        for f in frames
    ]
    for person, frame in zip(inferencer.estimator.estimate(crops), frames, strict=True):
        assert np.array_equal(person.intrinsics, frame.camera.intrinsics)
        assert np.abs(person.joints_cam - frame.people[0].joints_cam).mean() < 0.02


def test_a_clip_is_skinned_only_when_its_vertices_are_asked_for(inferencer, monkeypatch, tmp_path):
    video = clips.write_video(tmp_path / "her.mp4", [read_picture(ASTRONAUT).image] * 2, [0, 0.1])
    monkeypatch.setitem(vars(inferencer), "detector", CheckedDetector(fixed_detector))
    (raw,) = next(inferencer.video(video, smooth=False)).people
    with monkeypatch.context() as patch:
        patch.setattr(inferencer.estimator.backend, "skin", None)
        clip = inferencer.clip(video, smooth=False)
    (person,) = next(clip.people())
    assert_allclose(person.vertices_cam, raw.vertices_cam, atol=1e-4)


def test_the_backend_and_the_model_give_one_mesh(inferencer):
    crops = inferencer.estimator.sample_crops()[:2]
    with torch.no_grad():
        whole = inferencer.model(crops, None, mode="tensor")
        backend = Backend(inferencer.model, Runtime("torch"))
        torch.testing.assert_close(backend(crops), whole, atol=1e-5, rtol=0)
        assert backend(crops, vertices=False).vertices.numel() == 0


def fixed_detector(image):
    assert image[300, 100, 0] > image[300, 100, 2] + 50  # Her suit is orange, so this is RGB.
    return [BOX], [0.3]


def test_any_function_is_a_detector_and_an_inferencer_pickles(tmp_path):
    original = Inferencer(detector=fixed_detector, focal=700, device="cpu")
    inferencer = pickle.loads(pickle.dumps(original))
    (person,) = inferencer(ASTRONAUT)
    assert person.box.tolist() == BOX and person.score == pytest.approx(0.3)
    assert np.array_equal(person.vertices_cam, original(ASTRONAUT)[0].vertices_cam)
    video = clips.write_video(tmp_path / "her.mp4", [read_picture(ASTRONAUT).image] * 2, [0, 0.1])
    clip = inferencer.clip(video)
    assert [len(track) for track in clip.tracks] == [2] and clip.camera.focal == 700
    raw = clip.tracks[0].observations[0].points_img
    assert_allclose(raw[0], person.points_img)
    inferencer.detector = CheckedDetector(lambda image: [BOX])
    with pytest.raises(InputError, match="to return boxes"):
        inferencer(ASTRONAUT)


def test_a_worker_forked_after_the_import_can_compute(tmp_path):
    code = """if True:
        import multiprocessing, torch
        from feater_mm import Inferencer
        work = lambda: torch.ones(1 << 22).exp().sum()
        worker = multiprocessing.get_context("fork").Process(target=work)
        worker.start(), worker.join(20), print("exit", worker.exitcode), worker.kill()
    """
    assert "exit 0" in finish(start(sys.executable, "-c", code, cwd=tmp_path, OMP_NUM_THREADS="2"))


def test_an_estimate_that_is_not_a_number_is_an_error(inferencer, monkeypatch):
    backend = inferencer.estimator.backend

    def spoiled(*views, solve=backend.solve):
        return solve(*views)._replace(betas=torch.full((1, 10), torch.nan))

    monkeypatch.setattr(backend, "solve", spoiled)
    with pytest.raises(InputError, match="not a number"):
        inferencer(ASTRONAUT, [BOX])


def test_a_card_that_torch_cannot_use_gives_way_to_the_cpu_unless_it_was_named(monkeypatch):
    def unsupported(*_, device):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", unsupported)
    with pytest.warns(UserWarning, match="no kernel image.*Using the CPU"):
        assert choose_device(None) == torch.device("cpu")
    with pytest.raises(InputError, match="Device cuda is not usable"):
        choose_device("cuda")
