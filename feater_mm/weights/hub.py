"""Pretrained models from Hugging Face, renamed for timm and MMDetection."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from torch import Tensor

from feater_mm.errors import InputError
from feater_mm.weights.files import read_checkpoint

Rules = Sequence[tuple[str, str]]

_DINOV2: Rules = (
    (r"^embeddings\.position_embeddings", "pos_embed"),
    (r"^embeddings\.patch_embeddings\.projection", "patch_embed.proj"),
    (r"^embeddings\.", ""),
    (r"^layernorm", "norm"),
    (r"^encoder\.layer", "blocks"),
    (r"attention\.output\.dense", "attn.proj"),
    (r"attention\.attention\.(.)\w+\.", r"attn.qkv.<\1>"),
    (r"layer_scale(\d)\.lambda1", r"ls\1.gamma"),
)
_DETR: Rules = (
    (r"^model\.backbone\.conv_encoder\.model", "backbone"),
    (r"^model\.input_projection", "neck.convs.0.conv"),
    (r"^model\.query_position_embeddings", "query_embedding"),
    (r"^model\.decoder\.layernorm", "decoder.post_norm"),
    (r"^model\.", ""),
    (r"self_attn_layer_norm", "norms.0"),
    (r"encoder_attn_layer_norm", "norms.1"),
    (r"^(encoder.*)final_layer_norm", r"\1norms.1"),
    (r"final_layer_norm", "norms.2"),
    (r"encoder_attn", "cross_attn"),
    (r"_attn\.out_proj", "_attn.attn.out_proj"),
    (r"_attn\.([qkv])_proj\.", r"_attn.attn.in_proj_<\1>"),
    (r"\.fc1", ".ffn.layers.0.0"),
    (r"\.fc2", ".ffn.layers.1"),
    (r"^class_labels_classifier", "bbox_head.fc_cls"),
    (r"^bbox_predictor\.layers\.0", "bbox_head.reg_ffn.layers.0.0"),
    (r"^bbox_predictor\.layers\.1", "bbox_head.reg_ffn.layers.1"),
    (r"^bbox_predictor\.layers\.2", "bbox_head.fc_reg"),
)


def renamed(state: Mapping[str, Tensor], rules: Rules) -> dict[str, Tensor]:
    """Apply each rule in turn to each key, then stack the tensors marked <q>, <k> and <v>."""
    result = {}
    for key, value in state.items():
        for pattern, replacement in rules:
            key = re.sub(pattern, replacement, key)
        result[key] = value
    for key in [key for key in result if "<q>" in key]:
        parts = [result.pop(key.replace("<q>", f"<{part}>")) for part in "qkv"]
        result[key.replace("<q>", "")] = torch.cat(parts)
    return result


def _fetch(source: str) -> dict[str, Tensor]:
    """The tensors of a repository, from the cache when it is there, or of a local file."""
    name = "model.safetensors"
    if source.endswith(".safetensors"):
        return read_checkpoint(source)
    path = try_to_load_from_cache(source, name)
    if not isinstance(path, str):
        try:
            path = hf_hub_download(source, name)
        except Exception as error:  # The HTTP client's errors differ between versions.
            raise InputError(
                f"Could not fetch https://huggingface.co/{source}/resolve/main/{name} "
                f"({type(error).__name__}). Download it elsewhere, and give its path to "
                "--detector-weights for DETR, or to model.backbone.pretrained for DINOv2."
            ) from error
    return read_checkpoint(Path(path))


def dinov2_state(source: str, depth: int = 12) -> dict[str, Tensor]:
    """DINOv2's weights, with its first ``depth`` blocks, under the names of timm's ViT."""
    state = renamed(_fetch(source), _DINOV2)
    state.pop("mask_token", None)
    return {
        key: value
        for key, value in state.items()
        if not key.startswith("blocks.") or int(key.split(".")[1]) < depth
    }


def detr_state(source: str) -> dict[str, Tensor]:
    """DETR's weights under the names of MMDetection's ``DETR``."""
    return renamed(_fetch(source), _DETR)
