import pytest


@pytest.fixture(autouse=True)
def one_thread():
    """Threads only slow such small models down."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)
