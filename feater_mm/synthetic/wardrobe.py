"""Random skin, hair and clothes for any body, laid out on its rest pose."""

import colorsys
from typing import NamedTuple

import cv2
import numpy as np

from feater_mm.body import Body
from feater_mm.geometry.skeleton import POINT
from feater_mm.render.raster import vertex_normals
from feater_mm.synthetic.photos import Photos

_LIGHT_SKIN, _DARK_SKIN = np.array([0.96, 0.78, 0.68]), np.array([0.27, 0.16, 0.11])
_HAIR = (
    np.array([[6, 5, 5], [10, 8, 7], [22, 14, 9], [38, 25, 15], [72, 58, 36], [62, 60, 58]]) / 100
)
_PRINT_SIZE = 64


class Outfit(NamedTuple):
    """What each vertex looks like, and how far it stands off the skin."""

    colours: np.ndarray  # (V, 3)
    thickness: np.ndarray  # (V,) metres along the normal
    printed: np.ndarray  # (V,) how much of ``print`` shows
    creased: np.ndarray  # (V,) 1 on cloth and hair
    print: np.ndarray  # (64, 64, 3) a pattern that tiles over the rest pose
    print_scale: float  # its pixels per metre


class Wardrobe:
    """Dresses one body."""

    def __init__(self, body: Body, photos: Photos) -> None:
        self.photos = photos
        # Copies: sending the body to a worker moves its tensors, and would leave views dangling.
        self.rest = body.template.numpy().copy()
        self.at = dict(zip(POINT, body.point_template.numpy().copy(), strict=True))
        skin = body.skin_weights.numpy()
        self.head = skin[:, [POINT["neck"], POINT["head"]]].sum(1) > 0.5
        self.facing = vertex_normals(self.rest, body.faces)[:, 2]
        self.folded = np.abs(self.rest[:, 0]), *self.rest[:, 1:].T.copy()  # both sides as the left

    def __call__(self, rng: np.random.Generator) -> Outfit:
        """A new random outfit."""
        tone = rng.beta(1.1, 2.2)
        skin = (_LIGHT_SKIN * (1 - tone) + _DARK_SKIN * tone) * rng.normal(1, 0.025, 3)
        blank = [np.zeros(len(self.rest), np.float32) for _ in range(3)]
        colours = np.tile(skin, (len(self.rest), 1)).astype(np.float32)
        thickness, printed, creased = blank
        outfit = Outfit(
            colours, thickness, printed, creased, self._print(rng), rng.uniform(60, 260)
        )
        self._face(rng, outfit)
        self._hair(rng, outfit)
        self._clothes(rng, outfit)
        return outfit

    def _near(self, centre: np.ndarray, radii: tuple[float, float, float]) -> np.ndarray:
        """The vertices in an ellipsoid and in its mirror image."""
        x, y, z = (
            np.square((axis - float(middle)) / float(radius))
            for axis, middle, radius in zip(self.folded, centre, radii, strict=True)
        )
        return x + y + z < 1

    def _face(self, rng: np.random.Generator, outfit: Outfit) -> None:
        eye, nose = self.at["left_eye"], self.at["nose"]
        lips = self._near(nose + (0, -0.036, -0.015), (0.025, 0.009, 0.03))
        outfit.colours[lips] *= (0.85, 0.6, 0.62)
        outfit.colours[self._near(eye + (0.003, 0.021, 0), (0.024, 0.006, 0.03))] *= rng.uniform(
            0.2, 0.6
        )
        outfit.colours[self._near(eye, (0.014, 0.005, 0.01))] = 0.6
        outfit.colours[self._near(eye, (0.008, 0.007, 0.01))] = rng.uniform(0.02, 0.2)
        if rng.random() < 0.1:  # sunglasses
            outfit.colours[self._near(eye, (0.028, 0.018, 0.04))] = 0.05
        if rng.random() < 0.15:  # a beard
            outfit.colours[self._near(nose + (0, -0.07, -0.04), (0.07, 0.05, 0.07)) & ~lips] *= 0.45

    def _hair(self, rng: np.random.Generator, outfit: Outfit) -> None:
        _, y, z = self.rest.T
        eye, ear = self.at["left_eye"], self.at["left_ear"]
        long = rng.random() < 0.35
        behind = z < ear[2] + (0.03 if long else -0.015)
        nape = ear[1] - (rng.uniform(0.07, 0.16) if long else rng.uniform(0.01, 0.06))
        hairline = eye[1] + rng.uniform(0.035, 0.08) - 0.5 * (eye[2] - z).clip(0, 0.08)
        if rng.random() < 0.95:
            colour = _HAIR[rng.integers(len(_HAIR))] * rng.uniform(0.7, 1.3)
            hair = self.head & ((y > hairline) | (behind & (y > nape)))
            _wear(outfit, hair, colour, rng.uniform(0.003, 0.03 if long else 0.018))
        if rng.random() < 0.18:  # a hat
            _wear(outfit, self.head & (y > eye[1] + 0.035), _dye(rng), rng.uniform(0.01, 0.035))

    def _clothes(self, rng: np.random.Generator, outfit: Outfit) -> None:
        x, y, at = np.abs(self.rest[:, 0]), self.rest[:, 1], self.at
        hip, ankle = at["left_hip"][1], at["left_ankle"][1]
        shoulder, wrist = at["left_shoulder"][0], at["left_wrist"][0]
        hem = hip + rng.uniform(-0.08, 0.15)
        cuff = ankle + 0.02 if rng.random() < 0.62 else rng.uniform(ankle + 0.2, hip - 0.08)
        reach = rng.choice([-0.08, rng.uniform(0.15, 0.5), 0.97], p=[0.12, 0.38, 0.5])
        looseness = rng.uniform(0.003, 0.03)
        # In black, only the outline and faint shading tell the near limb from the far one.
        dark = rng.uniform(0.03, 0.16) * rng.normal(1, 0.1, 3) if rng.random() < 0.25 else None

        if rng.random() < 0.5:
            _wear(outfit, y < ankle + rng.uniform(0.04, 0.3), _dye(rng), 0.002)
        legs = (y < hip + 0.16) & (y > cuff)
        trousers = (
            _dye(rng)
            if rng.random() < 0.65
            else np.array([0.2, 0.28, 0.42]) * rng.uniform(0.4, 1.6)
        )
        trousers = trousers if dark is None else dark
        _wear(
            outfit, legs, trousers, rng.uniform(0.002, 0.028), rng.random() * (rng.random() < 0.15)
        )
        if rng.random() < 0.35:  # Wide legs hang straight, and hide the knee's and calf's shape.
            outfit.thickness[legs] += rng.uniform(0.01, 0.04) * (hip - y[legs]) / (hip - ankle)
        if rng.random() < 0.92:
            _wear(outfit, y < ankle + rng.uniform(-0.02, 0.06), _dye(rng), 0.012)
        if rng.random() < 0.93:
            neckline = self._near(at["neck"] + (0, 0, 0.05), (0.065, rng.uniform(0.04, 0.13), 0.09))
            top = (y > hem) & (x < shoulder + reach * (wrist - shoulder)) | (
                (y > hem) & (y < at["spine2"][1])
            )
            top &= ~self.head & ~neckline
            colour = trousers if rng.random() < (0.1 if dark is None else 0.6) else _dye(rng)
            _wear(outfit, top, colour, looseness, rng.uniform(0.3, 1) * (rng.random() < 0.4))
            if rng.random() < 0.2:  # sleeves of another colour
                _wear(outfit, top & (x > shoulder), _dye(rng), looseness)
            if rng.random() < 0.3:  # the shirt under an open jacket
                opening = top & (x < rng.uniform(0.02, 0.09)) & (self.facing > 0)
                _wear(outfit, opening, _dye(rng), looseness / 2)
        if rng.random() < 0.08:  # gloves
            _wear(outfit, x > wrist, _dye(rng), 0.004)

    def _print(self, rng: np.random.Generator) -> np.ndarray:
        if rng.random() < 0.6:
            return self.photos.patch(rng, _PRINT_SIZE)
        # Stripes or checks.
        cells = np.indices(rng.permutation([8, int(rng.choice([1, 8]))]).tolist()).sum(0) % 2
        pattern = np.array([_dye(rng), _dye(rng)], np.float32)[cells]
        return cv2.resize(pattern, (_PRINT_SIZE, _PRINT_SIZE), interpolation=cv2.INTER_NEAREST)


def _wear(
    outfit: Outfit, where: np.ndarray, colour: np.ndarray, thickness: float, printed: float = 0
) -> None:
    outfit.colours[where], outfit.thickness[where] = colour, thickness
    outfit.printed[where], outfit.creased[where] = printed, 1


def _dye(rng: np.random.Generator) -> np.ndarray:
    """Most real clothes are dark, pale or muted."""
    saturation = rng.uniform(0, 0.15) if rng.random() < 0.5 else rng.uniform(0.2, 0.95)
    return np.array(colorsys.hsv_to_rgb(rng.random(), saturation, 0.06 + 0.92 * rng.beta(0.8, 0.9)))
