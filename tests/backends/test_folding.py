import pytest
import torch
from mmengine import Config
from torch import nn
from torch.testing import assert_close

from feater_mm import Inferencer
from feater_mm.backends.folding import fold_batch_norms
from feater_mm.benchmark.complexity import build_without_smpl
from feater_mm.weights.files import write_weights
from tests.workspace import config_of


def with_statistics(model):
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            for values in (layer.running_var, layer.weight):
                values.data.uniform_(0.5, 1.5)
            layer.running_mean.normal_(0, 0.2)
    return model.eval()


def count_norms(model):
    return sum(isinstance(layer, nn.BatchNorm2d) for layer in model.modules())


@pytest.mark.parametrize(
    ("backbone", "channels", "folds"),
    [
        (
            dict(type="TimmBackbone", model_name="mobilenetv3_small_050", pretrained=False),
            288,
            False,
        ),
        (dict(type="ResNet", depth=18), 512, True),
    ],
)
def test_the_inferencer_equals_the_unfused_model(backbone, channels, folds, tmp_path):
    config = Config.fromfile(config_of("feater-coco-res50"))
    config.model.backbone = backbone
    config.model.neck.update(in_channels=channels, num_blocks=1)
    config.dump(tmp_path / "config.py")
    plain = with_statistics(build_without_smpl(config))
    write_weights(tmp_path / "w.pth", plain.state_dict())
    inferencer = Inferencer(
        tmp_path / "config.py", tmp_path / "w.pth", backend="torch", device="cpu"
    )
    crops = inferencer.estimator.sample_crops()[:2]
    with torch.no_grad():
        assert_close(inferencer.model.backbone(crops), plain.backbone(crops), atol=1e-4, rtol=1e-4)
        assert_close(inferencer.model(crops, None), plain(crops, None), atol=1e-3, rtol=1e-3)
    assert (count_norms(inferencer.model) == 0) == folds


def test_only_a_norm_that_alone_reads_its_convolution_is_folded():
    class Tangle(nn.Module):
        def __init__(self):
            super().__init__()
            for index in range(3):
                self.add_module(f"conv{index}", nn.Conv2d(3, 3, 1))
                self.add_module(f"norm{index}", nn.BatchNorm2d(3))

        def forward(self, maps):
            maps = self.conv0(self.norm0(maps))  # pre-activation, with a skip past the next norm
            maps = maps + self.norm1(maps)
            return (self.conv2(self.norm2(self.conv1(maps))),)

    network, maps = with_statistics(Tangle()), torch.randn(2, 3, 4, 4)
    expected = network(maps)
    fold_batch_norms(network, maps)
    assert_close(network(maps), expected)
    assert count_norms(network) == 2
