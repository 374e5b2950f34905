"""The tracker on coloured rectangles, with a detector and a pose model that read them exactly."""

import numpy as np
import pytest

from feater_mm.structures.person import Frame, Person
from feater_mm.tracking.config import TrackerConfig
from feater_mm.tracking.measures import ious
from feater_mm.tracking.stream import tracked
from feater_mm.tracking.tracker import Tracker

RED, BLUE = (220, 30, 30), (30, 30, 220)
LAYOUT = np.array([(0.2, 0.1), (0.8, 0.1), (0.2, 0.9), (0.8, 0.9)])
LINKS = [(0, 1), (0, 2), (1, 3), (2, 3)]


class Stage:
    """Stands in for both networks. ``shown`` maps each colour to its box."""

    threshold = 0.9

    def __init__(self, **options):
        self.tracker = Tracker(self, self.pose, LINKS, **options)
        self.detector_score, self.pose_score, self.runs, self.crops = 0.99, 0.9, [], []

    def candidates(self, image):
        self.runs.append(self.time)
        boxes = np.float32([*self.shown.values()] * bool(self.detector_score)).reshape(-1, 4)
        return boxes, np.full(len(boxes), self.detector_score, np.float32)

    def pose(self, image, boxes, scores, turn=0):
        people = []
        for box, score in zip(boxes, scores, strict=True):
            self.crops.append((box, image))
            overlaps = ious([box], [*self.shown.values()])[0]
            found = overlaps.max(initial=0) > 0.2
            true = np.float32([*self.shown.values()][overlaps.argmax()] if found else box)
            keypoints = np.float32(true[:2] + LAYOUT * (true[2:] - true[:2]))
            people.append(
                Person(box, score, 0, keypoints, np.full(4, found * self.pose_score + 0.01))
            )
        return people

    def __call__(self, time, shown):
        """The id of each person found, by the colour that they lie nearest to."""
        self.time, self.shown, image = time, shown, np.full((300, 600, 3), 250, np.uint8)
        for colour, (left, top, right, bottom) in shown.items():
            image[top:bottom, left:right] = colour
        ids = {}
        for person in self.tracker(image, time):
            centre = np.tile(person.keypoints.mean(0), 2)
            colour = min(shown, key=lambda c: abs(np.sum(centre - shown[c])), default=None)
            ids[colour] = person.track_id
        return ids


def at(x, bottom=250, height=160):
    return round(x), bottom - height, round(x) + 60, bottom


@pytest.mark.parametrize(("interval", "runs"), [(0.5, [0, 0.5, 1, 1.5]), (0.8, [0, 0.8, 1.6])])
def test_a_walker_keeps_one_id_while_the_detector_runs_at_its_interval(interval, runs):
    stage = Stage(config=TrackerConfig(detect_interval=interval, quiet_detect_interval=interval))
    assert all(stage(i / 10, {RED: at(20 + 15 * i)}) == {RED: 0} for i in range(20))
    assert stage.runs == runs


def test_the_detector_rests_until_something_is_unexplained():
    stage = Stage()
    for i in range(30):
        newcomer = {BLUE: (560, 20, 575, 60)} if i >= 22 else {}
        ids = stage(i / 10, {RED: at(20 + 15 * i), **newcomer})
    assert stage.runs == [0, 1.5, 2.2] and len(ids) == 2


def test_the_detector_rests_on_an_empty_stage_too():
    stage = Stage()
    for i in range(30):
        ids = stage(i / 10, {RED: at(20)} if i >= 22 else {})
    assert stage.runs == [0, 1.5, 2.2] and ids == {RED: 0}


class WindowedStage(Stage):
    def __init__(self):
        super().__init__()
        self.regions = {}

    def candidates_in(self, image, region):
        self.regions[self.time] = region = region * (600, 300, 600, 300)
        boxes, scores = self.candidates(image)
        within = ((boxes[:, :2] >= region[:2]) & (boxes[:, 2:] <= region[2:])).all(1)
        return boxes[within], scores[within]


@pytest.mark.parametrize(("colour", "found_at"), [(BLUE, 2.2), ((235,) * 3, 3), ((248,) * 3, 6)])
def test_the_detector_looks_at_people_and_changes_and_now_and_then_at_all(colour, found_at):
    """The fainter a newcomer is against the wall, the later they are found."""
    stage, counts = WindowedStage(), {}
    for i in range(62):
        counts[i / 10] = len(stage(i / 10, {RED: at(20), **({colour: at(450)} if i >= 22 else {})}))
    assert min(time for time, count in counts.items() if count == 2) == found_at
    assert counts[6.1] == 2
    assert stage.regions[0].tolist() == [0, 0, 600, 300] and stage.regions[1.5][2] < 120


def test_after_a_cut_the_detector_looks_at_all():
    stage = WindowedStage()
    stage(0, {RED: at(20)})
    stage.tracker.forget()
    stage(0.1, {RED: at(20)})
    assert stage.regions[0.1].tolist() == [0, 0, 600, 300]


def test_two_who_cross_keep_their_ids():
    stage = Stage()
    ids = [stage(i / 20, {RED: at(100 + 10 * i), BLUE: at(440 - 10 * i)}) for i in range(40)]
    assert ids[0] == ids[-1] == {RED: 0, BLUE: 1}


def test_someone_who_vanishes_is_dropped_in_that_frame():
    stage = Stage()
    assert [stage(0, {RED: at(100)}), stage(0.1, {})] == [{RED: 0}, {}] and stage.runs == [0, 0.1]


@pytest.mark.parametrize(("colour", "back", "id_"), [(RED, 2.5, 0), (RED, 3.5, 1), (BLUE, 2.5, 1)])
def test_an_id_returns_only_soon_and_in_the_same_clothes(colour, back, id_):
    stage = Stage()
    stage(0, {RED: at(100)}), stage(0.5, {})
    assert stage(back, {colour: at(130)}) == {colour: id_}


def test_a_low_score_confirms_a_track_but_starts_none():
    stage = Stage()
    stage(0, {RED: at(100)})
    stage.detector_score = 0.6
    assert all(stage(i / 2, {RED: at(100), BLUE: at(400)}) == {RED: 0} for i in range(1, 8))


@pytest.mark.parametrize(("pose_score", "kept"), [(0.9, [1, 1, 0]), (0.4, [0, 0, 0])])
def test_only_a_sure_pose_outlives_the_detector_and_for_two_runs(pose_score, kept):
    stage = Stage(config=TrackerConfig(quiet_detect_interval=0))
    stage.pose_score = pose_score
    stage(0, {RED: at(100)})
    stage.detector_score = 0
    assert [len(stage(i / 2, {RED: at(100)})) for i in (1, 2, 3)] == kept


def test_max_people_takes_the_largest_and_stays_with_them():
    stage = Stage(max_people=1)
    assert stage(0, {RED: at(100, height=100), BLUE: at(400)}) == {BLUE: 0}
    assert stage(0.5, {RED: at(100, height=220), BLUE: at(400)}) == {BLUE: 0}


def test_only_the_one_in_front_is_masked_from_the_others_crop():
    stage, shown = Stage(), {RED: at(100, bottom=200), BLUE: at(135, bottom=260)}
    stage(0, shown), stage.crops.clear(), stage(0.1, shown)
    masked = {box[3] > 230: (image == 118).all(2).any() for box, image in stage.crops}
    assert masked == {False: True, True: False}


def test_a_box_does_not_collapse_when_the_legs_are_missed():
    stage, pose = Stage(), Stage.pose

    def legless(image, boxes, scores, turn):
        people = pose(stage, image, boxes, scores)
        for person in people:
            person.keypoint_scores[2:] = 0.05
        return people

    stage(0, {RED: at(100)})
    stage.tracker.pose = legless
    for frame in range(1, 14):
        stage(frame / 30, {RED: at(100)})
    assert all(box[3] > 234 for box, _ in stage.crops)


def filmed(scenes, look_back=True):
    """The ids in each frame. A scene is the background's colour, and the people's boxes."""
    stage, images = Stage(), [np.full((300, 600, 3), wall, np.uint8) for wall, _ in scenes]
    for image, (_, shown) in zip(images, scenes, strict=True):
        for colour, (left, top, right, bottom) in shown.items():
            image[top:bottom, left:right] = colour

    def reading(method):
        def read(image, *more):
            stage.time = next(at for at, own in enumerate(images) if own is image)
            stage.shown = scenes[stage.time][1]
            return method(image, *more)

        return read

    stage.tracker.pose, stage.candidates = reading(stage.pose), reading(stage.candidates)
    frames = (Frame(at, at / 10, [], image) for at, image in enumerate(images))
    return [
        [p.track_id for p in f.people] for f in tracked(frames, lambda _: stage.tracker, look_back)
    ]


def test_who_enters_between_two_runs_of_the_detector_is_followed_back_to_their_entry():
    scenes = [(250, {RED: at(20 * i)} if i >= 2 else {}) for i in range(8)]
    assert filmed(scenes, look_back=False) == [[]] * 5 + [[0]] * 3
    assert filmed(scenes) == [[]] * 2 + [[0]] * 6


@pytest.mark.parametrize(("wall", "colour"), [((40, 160, 60), RED), (250, BLUE)])
def test_after_a_cut_nobody_inherits_an_id(wall, colour):
    assert (
        filmed([(250, {RED: at(100)})] * 3 + [(wall, {colour: at(105)})] * 3)
        == [[0]] * 3 + [[1]] * 3
    )
