"""Any of timm's networks as a source of feature maps."""

from collections.abc import Sequence
from typing import Any

from mmengine.model import BaseModule
from mmpose.registry import MODELS
from torch import Tensor, nn

from feater_mm.errors import InputError
from feater_mm.models.depthwise import quicken_depthwise_layers
from feater_mm.weights.files import read_checkpoint, state_dict_of


@MODELS.register_module()
class TimmBackbone(BaseModule):
    """Returns a level of a timm model's features, by default the last, with channels first.

    Args:
        model_name: As for ``timm.create_model``, which also takes any further arguments.
        pretrained: ``True`` for timm's weights, or the file that holds them. They are read when
            training starts, so inference downloads nothing.
        input_size: The crop's (width, height), for models that are built for one size, as ViTs are.
        out_index: The level to return. Later layers are left out. timm's own ``out_indices``
            returns several.
        frozen: The parts, by timm's names, whose weights training leaves alone.
    """

    def __init__(
        self,
        model_name: str,
        pretrained: bool | str = True,
        input_size: tuple[int, int] | None = None,
        out_index: int = -1,
        init_cfg: dict | None = None,
        frozen: Sequence[str] = (),
        **kwargs: Any,
    ) -> None:
        import timm  # It takes a second, which other models need not pay.

        super().__init__(init_cfg)
        if not timm.is_model(model_name):
            raise InputError(f"timm has no model '{model_name}'. timm.list_models() names them.")
        defaults = timm.get_pretrained_cfg(model_name)
        if defaults and defaults.fixed_input_size:
            if input_size is None:
                raise InputError(f"{model_name} is built for one size. Set backbone.input_size.")
            kwargs["img_size"] = (input_size[1], input_size[0])
        self.model_name, self.pretrained = model_name, pretrained
        self.options = {"features_only": True, "out_indices": (out_index,), **kwargs}
        self.model = self._create()
        quicken_depthwise_layers(self.model)
        for name in frozen:
            self.model.get_submodule(name).requires_grad_(False)
        self.channels_last = getattr(self.model, "output_fmt", None) == "NHWC"

    def _create(self, **more: Any) -> nn.Module:
        import timm

        return timm.create_model(self.model_name, **self.options, **more)

    def init_weights(self) -> None:
        if self.init_cfg:
            super().init_weights()
        elif self.pretrained:
            source = {}
            if isinstance(self.pretrained, str):  # Older versions of timm would run code from it.
                source["state_dict"] = state_dict_of(read_checkpoint(self.pretrained))
            try:
                # timm renames and resamples its weights only while it creates a model.
                trained = self._create(pretrained=True, pretrained_cfg_overlay=source)
            except Exception as error:  # The HTTP client's errors differ between versions.
                raise InputError(
                    f"Could not load timm's weights of {self.model_name} ({error}). Set "
                    "model.backbone.pretrained to their file, or to False."
                ) from error
            self.model.load_state_dict(trained.state_dict())

    def forward(self, crops: Tensor) -> tuple[Tensor, ...]:
        return tuple(x.movedim(3, 1) if self.channels_last else x for x in self.model(crops))
