import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from greentilt import Config, Study
from greentilt.demo.shop import generate
from greentilt.jobs.placement.cluster import private_environment
from greentilt.jobs.placement.threads import share_the_machine
from greentilt.progress import show_progress
from greentilt.registry import registered_parts

pytest_plugins = [f"tests.fixtures.{file.stem}" for file in sorted((Path(__file__).parent / "fixtures").glob("*.py"))]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
share_the_machine()
show_progress(always=True)  # pytest's own log handlers would otherwise take it off stderr
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores Ctrl-C, and so would its children


@pytest.fixture(scope="session", autouse=True)
def loopback_only(tmp_path_factory):
    """Whatever a test starts stays on this machine, and never joins a cluster of the developer's."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in private_environment(tmp_path_factory.mktemp("home")).items():
            patch.setenv(name, value)
        patch.setenv("RAY_ADDRESS", "local")
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # or hundreds of workers compile the same modules
        yield


@pytest.fixture(scope="module", autouse=True)
def forget_users_parts():
    """Or they would travel to the workers of every later test."""
    yield
    for key in [key for key, part in registered_parts.items() if not part.is_built_in()]:
        del registered_parts[key]


@pytest.fixture(scope="session")
def shared_data():
    """The public data sets, which are not part of the repository."""
    folder = Path(os.environ.get("GREENTILT_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public data sets are absent: set GREENTILT_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def shop():
    """The demo's interactions and items, with enough shoppers for two shards."""
    return generate(shoppers=5000)


@pytest.fixture(scope="session")
def shop_run(shop, tmp_path_factory):
    """The main job on the shop, on a real Ray cluster. Tests that change the folder copy it first."""
    study = Study(Config(), tmp_path_factory.mktemp("shop-run"))
    return study, study.run(*shop)
