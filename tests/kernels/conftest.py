import pytest
import torch


@pytest.fixture(autouse=True, scope="package")
def two_threads():
    """The kernels share out their work, which one thread would not test."""
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)
