"""The names of the authors' released checkpoints, turned into ours."""

from collections.abc import Mapping

from torch import Tensor, nn

from feater_mm.weights.hub import Rules, renamed

WHERE_RELEASED = "linked from https://github.com/zczcwh/POTTER, folder human_mesh_recovery"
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
        (rf"^{theirs}\.", f"head.lifting.{ours}.")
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
        }.items()
    ),
    (r"^init_shape$", "head.lifting.mean_betas"),
    (r"^init_cam$", "head.lifting.mean_camera"),
)


def is_released(state: Mapping[str, Tensor]) -> bool:
    """Whether the keys are those of the authors' mesh model or of their 2D model."""
    return any(key.startswith(("hmvit_back.", "pre_feature.")) for key in state)


def from_released(state: Mapping[str, Tensor], model: nn.Module) -> dict[str, Tensor]:
    """The authors' tensors under the names and shapes of ``model``, without the licensed body's."""
    # Their 2D model is the child ``hmvit_back`` of their mesh model.
    prefix = "hmvit_back." if any(key.startswith("pre_feature.") for key in state) else ""
    kept = {prefix + key: value for key, value in state.items() if not key.startswith("smpl.")}
    converted = renamed(kept, _RULES)
    for key, ours in model.state_dict().items():
        theirs = converted.get(key)
        # Their 1x1 convolutions are linear layers here.
        if isinstance(theirs, Tensor) and theirs.squeeze().shape == ours.squeeze().shape:
            converted[key] = theirs.reshape(ours.shape)
    return converted
