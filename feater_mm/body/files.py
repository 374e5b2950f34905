"""Find, read and check body files, without chumpy and without running code from them."""

import re
import zipfile
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from smplx.vertex_ids import vertex_ids

from feater_mm.errors import InputError
from feater_mm.geometry.skeleton import NUM_BETAS, NUM_POINTS, NUM_ROTATIONS, PARENTS
from feater_mm.utils import safe_pickle

OPEN_BODY = Path(__file__).parent / "data" / "open_body.pkl"
WHERE_TO_GET_SMPL = (
    "Expected an SMPL model (.pkl or .npz) such as basicModel_neutral_lbs_10_207_0_v1.0.0.pkl; "
    "register at https://smpl.is.tue.mpg.de to download it."
)
_MAX_BYTES = 2**30  # The largest official file has 247 MB.
_SMPL_VERTICES = 6890
_SMPL_LEAVES = (411, 2445, 5905, 3216, 6617)
_SMPL_FACE = tuple(vertex_ids["smplh"][name] for name in ("nose", "leye", "reye", "lear", "rear"))
_SOLE = 0.025  # metres above the lowest vertex
_GENDER_WORDS = {"neutral": {"neutral"}, "male": {"m", "male"}, "female": {"f", "female"}}


class BodyKind(IntEnum):
    """Bodies of one kind share a shape space. Weights store this number."""

    OPEN = 0
    SMPL = 1


class BodyArrays(NamedTuple):
    """A checked body, in the rest frame."""

    kind: BodyKind
    template: np.ndarray  # (V, 3)
    shapedirs: np.ndarray  # (V, 3, 10)
    posedirs: np.ndarray  # (V, 3, 207)
    skin_weights: np.ndarray  # (V, 24)
    point_regressor: np.ndarray  # (P, V); the first 24 rows are SMPL's J_regressor
    faces: np.ndarray  # (F, 3)


class _Chumpy(safe_pickle.Record):
    def dense(self) -> np.ndarray:
        return self.state["x"]


class _Csc(safe_pickle.Record):
    layout: Any = scipy.sparse.csc_matrix

    def dense(self) -> np.ndarray:
        parts = tuple(self.state[key] for key in ("data", "indices", "indptr"))
        matrix = self.layout(parts, shape=self.state["_shape"])
        matrix.check_format()  # SciPy writes wherever the indices point.
        return matrix.toarray()


class _Csr(_Csc):
    layout = scipy.sparse.csr_matrix


class _Coo(safe_pickle.Record):
    def dense(self) -> np.ndarray:
        coords = self.state.get("coords") or (self.state["row"], self.state["col"])
        return scipy.sparse.coo_matrix((self.state["data"], coords), self.state["_shape"]).toarray()


_BODY_GLOBALS = {
    "chumpy.ch.Ch": _Chumpy,
    **{
        f"scipy.sparse.{private}{name}.{name}_{flavour}": record
        for name, record in (("csc", _Csc), ("csr", _Csr), ("coo", _Coo))
        for private in ("", "_")
        for flavour in ("matrix", "array")
    },
    "builtins.object": None,
    "copyreg._reconstructor": lambda record, *_: object.__new__(record),
    "numpy.zeros": np.zeros,  # how the open body stores its empty pose correctives
}


def find_body(body: str | Path, gender: str = "neutral") -> Path:
    """The file meant by ``"open"``, a file, or a folder of SMPL files."""
    if str(body) == "open":
        return OPEN_BODY
    path = Path(body).expanduser()
    if path.is_file():
        return path
    if not path.is_dir():
        raise InputError(f"{path}: no such body file or folder. {WHERE_TO_GET_SMPL}")
    files = [
        file
        for file in sorted(path.rglob("*"))
        if file.suffix.lower() in (".pkl", ".npz") and not file.name.startswith(".")
    ]
    for file in files:
        words = set(re.split(r"[_\W]", file.stem.lower()))
        if words & _GENDER_WORDS[gender] and not words & {"smplx", "smplh"}:
            return file
    found = ", ".join(file.name for file in files[:6]) or "no .pkl or .npz file"
    raise InputError(f"{path}: no {gender} SMPL model here (found {found}). {WHERE_TO_GET_SMPL}")


def read_body(path: Path) -> BodyArrays:
    """Read SMPL as downloaded or converted, or the open body."""
    try:
        return _checked(_read_fields(path))
    except Exception as error:  # A damaged pickle or archive can raise almost anything.
        raise InputError(f"{path}: not a usable body: {error}. {WHERE_TO_GET_SMPL}") from error


def _read_fields(path: Path) -> dict[str, Any]:
    if path.stat().st_size > _MAX_BYTES:
        raise ValueError("the file is larger than the limit of 1 GiB")
    with path.open("rb") as file:
        start = file.read(256).lstrip()
        file.seek(0)
        if not start:
            raise ValueError("the file is empty")
        if start.startswith(b"<"):
            raise ValueError("it is a web page, probably the download site's login form")
        try:
            read = safe_pickle.load_npz if start.startswith(b"PK") else safe_pickle.load
            return dict(read(file, _BODY_GLOBALS))
        except (EOFError, zipfile.BadZipFile) as error:
            raise ValueError("the file is truncated") from error


def _array(fields: dict[str, Any], key: str) -> np.ndarray:
    if key not in fields:
        raise ValueError(f"it has no '{key}'")
    value = fields[key]
    array = np.asarray(value.dense() if isinstance(value, _Chumpy | _Csc | _Coo) else value)
    if not np.isfinite(array).all():
        raise ValueError(f"'{key}' is not finite")
    return array


def _heel_regressor(template: np.ndarray) -> np.ndarray:
    """Picks (2, V) the rearmost vertex of the left sole, and the nearest to its mirror image."""
    x, y, z = template.T
    left = np.where((y < y.min() + _SOLE) & (x > 0), z, np.inf).argmin()
    right = np.linalg.norm(template - template[left] * (-1, 1, 1), axis=1).argmin()
    return np.equal.outer([left, right], np.arange(len(template)))


def _checked(fields: dict[str, Any]) -> BodyArrays:
    template, parents = _array(fields, "v_template"), _array(fields, "kintree_table")[0]
    count = len(template)
    if tuple(parents[1:]) != PARENTS[1:NUM_ROTATIONS]:
        model = {55: "SMPL-X", 52: "SMPL+H", 16: "MANO"}.get(len(parents), "another model")
        raise ValueError(f"it is {model}, with {len(parents)} joints where SMPL has 24")
    joint_regressor = _array(fields, "J_regressor")
    if "keypoint_regressor" in fields:
        kind, on_skin = BodyKind.OPEN, _array(fields, "keypoint_regressor")
    elif count == _SMPL_VERTICES:
        picked = np.equal.outer(_SMPL_LEAVES + _SMPL_FACE, np.arange(count))
        neck = joint_regressor[[12, 15]].mean(0)
        kind, on_skin = BodyKind.SMPL, np.vstack([picked, joint_regressor[1:3], neck])
    else:
        raise ValueError(f"it has {count} vertices where SMPL has {_SMPL_VERTICES}")
    body = BodyArrays(
        kind,
        template,
        _array(fields, "shapedirs")[..., :NUM_BETAS],
        _array(fields, "posedirs"),
        _array(fields, "weights"),
        np.vstack([joint_regressor, on_skin, _heel_regressor(template)]),
        _array(fields, "f").astype(np.int64),
    )
    shapes = {
        "template": (count, 3),
        "shapedirs": (count, 3, NUM_BETAS),
        "posedirs": (count, 3, 9 * (NUM_ROTATIONS - 1)),
        "skin_weights": (count, NUM_ROTATIONS),
        "point_regressor": (NUM_POINTS, count),
        "faces": (len(body.faces), 3),
    }
    for name, shape in shapes.items():
        if getattr(body, name).shape != shape:
            raise ValueError(f"its {name} has shape {getattr(body, name).shape}, not {shape}")
    if body.faces.min() < 0 or body.faces.max() >= count:
        raise ValueError("its faces name vertices that do not exist")
    return body


def read_beside(body_file: Path, name: str, shape: tuple[int, ...]) -> np.ndarray | None:
    """An auxiliary ``.npy`` from the body file's folder, or ``None`` if it is not there."""
    path = body_file.with_name(name)
    if not path.exists():
        return None
    try:
        return np.load(path).reshape(shape)
    except (ValueError, EOFError) as error:
        raise InputError(
            f"{path}: expected a NumPy array of shape {shape}, as in HybrIK's model files "
            "(https://github.com/jeffffffli/HybrIK)."
        ) from error
