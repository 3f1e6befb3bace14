import pytest


@pytest.fixture(autouse=True)
def small_models(one_thread):
    """Every test here computes on one thread."""
