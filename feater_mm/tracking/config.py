"""Every number that the tracker decides by."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrackerConfig:
    """Times are seconds, and lengths are in a person's size: the longer side of their box.

    A pose's *confidence* is the mean score of the better half of its keypoints, since a close-up
    shows no more. Its *reference* is its confidence when the detector last ran.
    """

    # When the detector runs
    detect_interval: float = 0.5
    quiet_detect_interval: float = 1.5  # while nothing changes but the people who are followed
    compare_interval: float = 0.1  # at which the picture is then checked for a change
    whole_detect_interval: float = 6.0  # In between, it looks only at people and at changes.
    lost_detect_interval: float = 0.15  # while someone was just lost, and may show again
    just_lost: float = 1.0  # how long that lasts
    edge_detect_interval: float = 0.1  # while an unsure pose touches the picture's edge
    confidence_drop: float = 0.2  # below the reference; the detector runs at once

    # What keeps a track alive
    keep_alive_confidence: float = 0.55  # for a pose that no detection overlaps
    crowded_confidence: float = 0.3  # for one that some do: in a crowd, poses and boxes waver
    max_misses: int = 2  # runs of the detector in a row without a match
    max_age: float = 3.0  # for which a lost person keeps their id
    duplicate_distance: float = 0.07  # two poses this near are one person

    # Matching detections to the followed boxes
    match_iou: float = 0.25  # the least, less ``low_score_penalty`` for a low score
    low_score_penalty: float = 0.1
    same_box_iou: float = 0.75  # from here on, the pose is not estimated again
    touch_iou: float = 0.1  # from here on, two boxes overlap

    # Predicting the next box
    visible_score: float = 0.3  # of the keypoints that bound it
    min_margin: float = 0.08  # around those: room for a limb to move in before the next frame
    max_margin: float = 0.4
    min_box_side: float = 2  # pixels within the picture
    max_shrink: float = 1.5  # of the box, a second
    velocity_memory: float = 0.15  # the time constants of the running means,
    appearance_memory: float = 0.7
    crowded_velocity_memory: float = 0.4  # and the same while others overlap the person
    crowded_appearance_memory: float = 4.0

    # Turning the picture, for people who lie or flip
    upright_tilt: float = 0.6  # quarter turns of the trunk, from which another turn is tried
    sure_pose: float = 0.75  # the confidence below which a picture's people may be upside down
    turn_gain: float = 0.02  # in the mean score, that a turned picture must bring
    turn_interval: float = 0.3  # after a turn that brought none
    tumbling_time: float = 0.4  # for which someone who tumbles is followed, however unsure
    tumbling_margin: float = 0.15
    same_part: float = 0.7  # the share of a box within another, from which they are one person

    # Masking whoever stands in front
    occluder_iou: tuple[float, float] = (0.05, 0.5)  # A box that overlaps more is this person's.
    occluder_drop: float = 0.1  # Nearer feet are lower in the picture, by at least this.
    occluder_score: float = 0.5  # of the keypoints whose limbs are masked
    limb_width: float = 0.12  # enough for the face's links to cover the head

    # The cost of giving a pose a track's id: distance, appearance and absence
    max_cost: float = 3.0
    unit_distance: float = 0.3  # costs 1, and grows by ``distance_growth`` a second of absence
    distance_growth: float = 0.8
    unit_appearance: float = 15.0  # CIELAB units that cost 1, or 2 after a long absence
    other_clothes: float = 25.0  # From one sure pose to the next, this much is a stranger.
    absence_cost: float = 0.2  # of a long one
    long_absence: float = 1.0  # Velocity is extrapolated no further.

    # Mending whole tracks
    sure_end: float = 0.7  # A track ends where its confidence falls below this share of the usual.
    whole_end: float = 0.8  # The same for all keypoints, in the second of an entry or an exit.
    ghost_time: float = 0.35  # What is sure for less is nobody.
    duplicate_track_distance: float = 0.12
    max_gap: float = 0.5  # that is filled, or across which two tracks are joined
    join_distance: float = 0.2  # from where the first was heading; it grows by ``distance_growth``
