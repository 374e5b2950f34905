"""How far the fit trusts each of its terms."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FitConfig:
    """Standard deviations, in metres, radians and seconds. ``docs/fit.md`` describes the terms."""

    # The observations
    point: float = 0.016  # across the line of sight, of a well seen limb joint
    outlier: float = 3.0  # in deviations; from here on an observation counts for less

    # The network's pose
    segment: float = 0.35  # a segment's rotation in the world
    joint: float = 0.3  # the same, relative to its parent
    hinge: float = 0.07  # of a knee or an elbow, about the axes that it cannot bend about

    # Smooth motion
    turning: float = 12.0  # a segment's angular acceleration at rest,
    agility: float = 16.0  # and its growth with the angular speed
    sideways: float = 1.5  # the acceleration of the centre of mass
    upwards: float = 4.0
    in_depth: float = 0.25  # along a single camera's line of sight
    in_flight: float = 0.3
    unseen_speed: float = 0.04  # in depth and height, while no foot is seen

    # The floor
    slip: float = 0.002  # the speed of a planted foot
    settling: float = 0.08  # the same, as it lands and leaves
    sole: float = 0.003  # its height
    flat: float = 0.01  # the height of its other end
    hover: float = 0.05  # the height of the lowest foot where none is planted
    balance: float = 0.05  # the centre of mass, from over the planted feet

    # Steps of Gauss-Newton: before the floor is known, and with it
    free_steps: int = 3
    grounded_steps: int = 5
