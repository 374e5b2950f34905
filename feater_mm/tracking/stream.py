"""Track a stream of frames: forwards, afresh after a cut, and backwards from each entry."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace

from feater_mm.errors import InputError
from feater_mm.structures.person import Frame, Frames, Person
from feater_mm.tracking.background import BackgroundTracker
from feater_mm.tracking.tracker import Tracker

_HELD_BYTES = 400 * 2**20  # of pictures


def tracked(
    frames: Iterable[Frame], tracker_for: Callable[[Frame], Tracker], look_back: bool
) -> Frames:
    """The frames with their people and their background.

    The detector runs only now and then, and so finds people late. With ``look_back``, the frames
    since its last run are held, as far as memory allows, and whoever is found is followed back
    through them.
    """
    tracker, backdrop, held = None, BackgroundTracker(), deque[Frame]()
    people, failure, hindsight = list[Person](), None, math.inf
    try:
        for frame in frames:
            tracker = tracker or tracker_for(frame)
            background = backdrop.follow(frame.image, [person.box for person in people])
            if background.is_cut:
                tracker.forget()
                while held:
                    yield held.popleft()
            before = {person.track_id for person in people}
            people = tracker(frame.image, frame.time, hindsight)
            edges = backdrop.edges(frame.image, [person.box for person in people], frame.time)
            for person in people:
                if person.track_id not in before:
                    tracker.follow_back(person.track_id, reversed(held))
            held.append(
                replace(frame, people=list(people), background=background._replace(edges=edges))
            )
            config = tracker.config
            span = max(config.quiet_detect_interval, 2 * config.detect_interval)
            while held and (not look_back or frame.time - held[0].time > span):
                yield held.popleft()
            while len(held) * frame.image.nbytes > _HELD_BYTES:
                hindsight = frame.time - held[0].time
                yield held.popleft()
    except InputError as error:  # The frames before the damage are still good.
        failure = error
    yield from held
    if failure:
        raise failure
