"""Turn the authors' checkpoint into weights of ``feater-released``."""

from pathlib import Path

import torch

from feater_mm import zoo
from feater_mm.benchmark.complexity import build_without_smpl
from feater_mm.body import BodyKind
from feater_mm.errors import InputError
from feater_mm.inference.loading import read_config
from feater_mm.weights.files import read_checkpoint, state_dict_of, write_weights
from feater_mm.weights.fit import check_fit
from feater_mm.weights.hub import Rules, renamed

_ADVICE = (
    "Expected the authors' feater_demo.pth, linked from https://github.com/zczcwh/POTTER, folder "
    "human_mesh_recovery."
)
_RULES: Rules = (
    (r"^hmvit_back\.pre_feature", "backbone"),
    (r"^hmvit_back\.CONVIT_Block", "neck"),
    (r"^CONVIT_Block", "head.reconstruction.blocks"),
    (r"attn\.qkv_W", "width_attention.qkv"),
    (r"attn\.qkv_H", "height_attention.qkv"),
    (r"attn\.proj", "proj"),
    (r"\.conv\.conv1", ".expand"),
    (r"\.conv\.conv2", ".reduce"),
    *(
        (f"^{theirs}", f"head.lifting.{ours}")
        for theirs, ours in {
            "up_sample.0": "widen",
            "final_layer": "to_volumes",
            "conv_ds": "regressor.0",
            "conv_pool": "regressor.1",
            "fc1": "regressor.3",
            "fc2": "regressor.5",
            "decshape": "to_betas",
            "decphi": "to_twists",
            "deccam": "to_camera",
            "init_shape": "mean_betas",
            "init_cam": "mean_camera",
        }.items()
    ),
)


def convert(source: Path, out: Path) -> None:
    """Rename the network's tensors and leave out the licensed body's. Needs no SMPL file."""
    if out.exists() and source.exists() and out.samefile(source):
        raise InputError(f"{out}: is the file to convert. Choose another name for --out.")
    if not source.is_file():
        raise InputError(f"{source}: no such file. {_ADVICE}")
    theirs = state_dict_of(read_checkpoint(source))
    if "head.mesh.body_kind" in theirs:
        raise InputError(f"{source}: needs no conversion. Pass it as --weights.")
    state = renamed(
        {key: value for key, value in theirs.items() if not key.startswith("smpl.")}, _RULES
    )
    state["head.mesh.body_kind"] = torch.tensor(int(BodyKind.SMPL))

    model = build_without_smpl(read_config(zoo.find_model("feater-released").config))
    for key, ours in model.state_dict().items():
        # Their 1x1 convolutions are linear layers here.
        if (
            isinstance(state.get(key), torch.Tensor)
            and state[key].squeeze().shape == ours.squeeze().shape
        ):
            state[key] = state[key].reshape(ours.shape)
    check_fit(model, state, advice=f"{source}: {_ADVICE}")
    write_weights(out, state)
