"""What a scene's straight edges say about "up" and about the focal length."""

from typing import NamedTuple

import numpy as np

from feater_mm.motion.filters import cauchy
from feater_mm.structures.camera import Camera

_ASKEW = np.radians(1.0)  # by which an edge may miss its vanishing point
_USUAL_LENGTH = 0.05  # of an edge that is so exact, in the picture's longer sides
_SEARCH = np.radians(np.arange(-24, 25, 1.5))  # around the people's own "up"
_LEAST_LENGTH = 0.5  # of all upright edges together, in the picture's longer sides
_FLOOR_SINES = -0.5, -0.25  # of the elevation, between which the floor gives way to the walls
_PLUMB = np.radians(0.5)  # No wall is truer than this, as a lens shows it.
_FOCAL_FACTORS = np.geomspace(0.45, 2.5, 29)
_YAWS = np.radians(np.arange(0, 180, 1.0))


class Edges(NamedTuple):
    """Each edge spans a plane with the camera. A direction that it follows lies in that plane."""

    ends: np.ndarray  # (N, 2, 3) rays, in the world's axes
    lengths: np.ndarray  # (N,) in the picture's longer sides

    @classmethod
    def of(cls, camera: Camera) -> Edges:
        """The edges in all frames that have any, with the weight of one frame."""
        assert camera.world_from_cam is not None
        ends, lengths = [np.zeros((0, 2, 3))], [np.zeros(0)]
        for at, background in enumerate(camera.backgrounds):
            if (edges := background.edges) is not None:
                to_world = camera.world_from_cam[at, :3, :3] @ np.linalg.inv(
                    camera.intrinsics_at(at)
                )
                ends.append(np.dstack([edges, np.ones((len(edges), 2))]) @ to_world.T)
                lengths.append(np.linalg.norm(edges[:, 1] - edges[:, 0], axis=1) / max(camera.size))
        stride = max(len(ends) // 2, 1)
        share = stride / max(len(ends) - 1, 1)
        return cls(np.concatenate(ends)[::stride], share * np.concatenate(lengths)[::stride])

    @property
    def normals(self) -> np.ndarray:
        """Of the planes (N, 3)."""
        return unit(np.cross(self.ends[:, 0], self.ends[:, 1]))

    def misses(self, directions: np.ndarray) -> np.ndarray:
        """The angle (D, N) by which each edge misses each direction's vanishing point."""
        along = directions @ unit(self.ends.sum(1)).T
        return directions @ self.normals.T / np.sqrt((1 - along**2).clip(0.01))

    def votes(self, directions: np.ndarray) -> np.ndarray:
        """The length (D,) of the edges that follow each direction."""
        return cauchy(self.misses(directions), _ASKEW) ** 2 @ self.lengths


def unit(vectors: np.ndarray) -> np.ndarray:
    """Normalise along the last axis."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12)


def _across(direction: np.ndarray) -> np.ndarray:
    """Two unit vectors (2, 3) at right angles to a direction and to each other."""
    return np.linalg.svd(direction[None])[2][1:]


class Plumb(NamedTuple):
    """The direction of the upright edges."""

    up: np.ndarray  # (3,)
    whitening: np.ndarray  # (2, 3) from another direction to its error, in deviations


def find_plumb(edges: Edges, guess: np.ndarray) -> Plumb | None:
    """The vanishing point near ``guess`` that stands out, if there is one."""
    # Lines on the floor that lead away from the camera look upright too, and are often long.
    elevations = unit(edges.ends.sum(1)) @ guess
    edges = Edges(edges.ends, edges.lengths * np.interp(elevations, _FLOOR_SINES, (0.25, 1)))
    tilts = np.stack(np.meshgrid(_SEARCH, _SEARCH), 2).reshape(-1, 2)
    candidates = unit(guess + tilts @ _across(guess))
    votes = edges.votes(candidates)
    if votes.max() < max(_LEAST_LENGTH, 3 * np.median(votes)):
        return None
    up = candidates[votes.argmax()]
    for _ in range(5):
        weights = edges.lengths * cauchy(edges.misses(up[None])[0], _ASKEW) ** 2
        scatter = (edges.normals.T * weights) @ edges.normals
        least = np.linalg.eigh(scatter)[1][:, 0]
        up = least * np.sign(least @ up)
    across = _across(up)
    information = across @ scatter @ across.T / _USUAL_LENGTH / _ASKEW**2 + np.eye(2)
    covariance = np.linalg.inv(information) + _PLUMB**2 * np.eye(2)
    if up @ guess < np.cos(1.5 * _SEARCH[-1]):
        return None
    return Plumb(up, np.linalg.inv(np.linalg.cholesky(covariance)) @ across)


def find_focal(edges: Edges, plumb: Plumb, axis: np.ndarray) -> tuple[float, float] | None:
    """The log factor on the focal length that sets level edges at right angles, and its deviation.

    Args:
        axis: (3,) the direction in which the camera, a fixed one, looks.
    """
    level = np.abs(edges.misses(plumb.up[None])[0]) > 3 * _ASKEW
    scores = []
    for factor in _FOCAL_FACTORS:
        stretch = np.eye(3) + (factor - 1) * np.outer(axis, axis)
        own = Edges(edges.ends[level] @ stretch, edges.lengths[level])
        ring = np.column_stack([np.cos(_YAWS), np.sin(_YAWS)]) @ _across(unit(stretch @ plumb.up))
        scores.append(np.sqrt(own.votes(ring).reshape(2, -1).prod(0)).max())
    best, usual = max(scores), np.percentile(scores, 25)
    if best < max(_LEAST_LENGTH, 1.4 * usual):
        return None
    near = np.log(_FOCAL_FACTORS)[np.array(scores) > (2 * best + usual) / 3]
    return float(near.mean()), float(0.05 + np.ptp(near) / 2)
