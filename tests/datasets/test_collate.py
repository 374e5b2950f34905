import pickle
import sys

import numpy as np
import pytest
import torch
from mmengine.structures import InstanceData

from feater_mm.datasets import packed_collate
from tests.workspace import config_of, finish, start

LOADS_LARGE_BATCHES = """
import resource, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
from mmengine import Config, init_default_scope
from mmengine.runner import Runner
config = Config.fromfile(sys.argv[1]).train_dataloader
init_default_scope("mmpose")
config.update(batch_size=128, num_workers=int(sys.argv[2]))
loader = Runner.build_dataloader(config, seed=0)
loader.sampler.seek(0, 128 * int(sys.argv[3]))
print("samples:", sum(len(batch["data_samples"]) for batch in list(loader)))
"""


def test_a_batch_arrives_as_it_was_sent():
    def sample(size):
        labels = InstanceData(a=torch.rand(2, size).T, b=torch.arange(size), c=np.ones(size))
        return {"inputs": torch.randint(255, (3, size, 4), dtype=torch.uint8), "labels": labels}

    sent = packed_collate([sample(5), sample(0), sample(3)])
    arrived = pickle.loads(pickle.dumps(sent))
    torch.testing.assert_close(arrived["inputs"], sent["inputs"])
    for before, after in zip(sent["labels"], arrived["labels"], strict=True):
        torch.testing.assert_close(after.to_dict(), before.to_dict())


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such limit")
def test_batches_of_128_load_with_1024_file_descriptors(workspace):
    command = sys.executable, "-c", LOADS_LARGE_BATCHES, config_of("feater-mesh"), 2, 2
    assert "samples: 256" in finish(start(*command, cwd=workspace))
