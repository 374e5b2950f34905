"""Run the weights of an earlier release under today's configs."""

from collections.abc import Collection

from mmengine import Config


def migrate_config(config: Config, keys: Collection[str]) -> None:
    """If a checkpoint's ``keys`` are of version 0.1's feater-open, restore its head and its crop.

    This holds for every config built on feater-open, such as ``dcgnet-open``.
    """
    head = config.model.head.get("initial", config.model.head)
    if (head.get("heatmap") or {}).get("type") != "VisibilityHeatmaps" or not any(
        key.endswith(".heatmap.out_of_view.weight") for key in keys
    ):
        return
    head.heatmap.type, head.mesh.match_size = "LandmarkHeatmaps", False
    config.model.backbone.pop("skip_blank", None)
    for step in config.test_dataloader.dataset.pipeline:
        if step["type"] == "GetBBoxCenterScale":
            step["padding"] = 1.25
        step.pop("blank_patches", None)
