"""The named models, read from the model index. Needs neither torch nor MMPose."""

from pathlib import Path
from typing import Any, NamedTuple

import yaml

from feater_mm.errors import InputError

PACKAGE = Path(__file__).resolve().parent
# A wheel carries the configs and the index in .mim, where OpenMMLab's tools look for them.
ROOT = PACKAGE / ".mim" if (PACKAGE / ".mim").is_dir() else PACKAGE.parent


class Model(NamedTuple):
    """An entry of the model index, or a config file of the user's."""

    name: str
    config: Path
    params: int | None = None
    macs: int | None = None
    weights: Path | None = None
    paper: dict[str, Any] | None = None  # the authors' figures, and the tables that they are in
    scores: dict[str, float] | None = None  # ours, of the packaged weights

    def require_weights(self) -> Path:
        """The weights that ship with this model."""
        if self.weights is not None:
            return self.weights
        if self.name == "feater-released":
            how = (
                "Download feater_demo.pth by the link in https://github.com/zczcwh/POTTER, folder "
                "human_mesh_recovery, and run `feater convert` on it"
            )
        else:
            how = f"Train it with `tools/train.py {self.config}`"
        raise InputError(f"{self.name} ships no weights. {how}, then pass the result as --weights.")


def list_models() -> list[Model]:
    """Every model of the index, under its alias."""
    models = []
    for metafile in yaml.safe_load((ROOT / "model-index.yml").read_bytes())["Import"]:
        for entry in yaml.safe_load((ROOT / metafile).read_bytes())["Models"]:
            size, packaged = entry["Metadata"], entry.get("Packaged Weights")
            weights = PACKAGE / packaged if packaged else None
            config, paper = ROOT / entry["Config"], entry.get("Paper Figures")
            scores = {k: v for result in entry["Results"] for k, v in result["Metrics"].items()}
            sizes = size["Parameters"], size["FLOPs"]
            models.append(Model(entry["Alias"], config, *sizes, weights, paper, scores))
    return models


def find_model(name: str | Path) -> Model:
    """The model with this alias or config file."""
    models, path = list_models(), Path(name).expanduser().resolve()
    for model in models:
        if model.name == name or model.config == path:
            return model
    if path.is_file():
        return Model(str(name), path)
    names = ", ".join(model.name for model in models)
    raise InputError(f"{name}: neither a config file nor one of the models ({names}).")
