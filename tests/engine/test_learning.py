import numpy as np
import torch
from mmengine import Config
from mmengine.dataset import pseudo_collate
from mmpose.registry import DATASETS

from feater_mm.benchmark.complexity import build_without_smpl
from feater_mm.geometry.skeleton import LANDMARKS_WITH_HEELS
from feater_mm.models.heads.mesh_head import targets_of
from feater_mm.targets import Visibility
from tests.workspace import config_of


def test_feater_opens_architecture_learns_three_people_from_random_weights(workspace):
    """One block of the backbone stands for its twelve."""
    config = Config.fromfile(config_of("feater-open"))
    config.model.backbone.frozen_blocks = 0
    model = build_without_smpl(config)
    del model.backbone.vit.blocks[1:]
    *crop, pack = config.test_dataloader.dataset.pipeline
    dataset = DATASETS.build(
        dict(
            _scope_="mmpose",
            type="MeshDataset",
            data_root=workspace / "data/synthetic/everyday",
            ann_file="annotations.npz",
            pipeline=[*crop, config.augment[-2], pack],
        )
    )
    batch = model.data_preprocessor(pseudo_collate([dataset[i] for i in range(3)]), True)
    targets = targets_of(batch["data_samples"])
    visible = targets.visibility[:, LANDMARKS_WITH_HEELS] == Visibility.VISIBLE

    @torch.no_grad()
    def errors():
        mesh = model.eval()(batch["inputs"], None, mode="tensor")
        pixels = 196 * (mesh.points_uv - targets.uvd[..., :2]).norm(dim=-1)
        metres = (mesh.points_cam - targets.points_cam).norm(dim=-1)
        scores = mesh.point_scores[:, LANDMARKS_WITH_HEELS]
        gap = scores[visible].mean() - scores[~visible].mean()
        return np.array([pixels[:, LANDMARKS_WITH_HEELS][visible].mean(), metres.mean(), gap])

    before = errors()
    optimizer = torch.optim.AdamW(model.parameters(), 1.5e-3, (0.8, 0.95))
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1.5e-3, 50, cycle_momentum=False)
    for _ in range(50):
        optimizer.zero_grad()
        sum(model.train()(**batch, mode="loss").values()).backward()
        optimizer.step(), schedule.step()
    pixels, metres, score_gap = errors()
    assert before[0] > 20 and pixels < 2 and metres < 0.1 and score_gap > 0.5
