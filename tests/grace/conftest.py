from tests.backbones.conftest import one_thread  # noqa: F401
