"""The runs that the tests of the report share. They use popularity, which needs no Ray."""

import pytest

from greentilt import Config, Study
from greentilt.demo.shop import generate
from tests.report.examples import HOSTILE


@pytest.fixture(scope="session")
def tables():
    log, items = generate(shoppers=800)
    return log, items.fillna({"kg_co2e": 5})


@pytest.fixture(scope="session")
def run(tables, tmp_path_factory):
    log, items = tables
    items = items.assign(title=items["item_id"] + HOSTILE, category=HOSTILE + items["category"])
    config = Config(backbones=["popular"], label=HOSTILE, choice={"margin": 0}, rerank={"lambdas": 80})
    return Study(config, tmp_path_factory.mktemp("report")).run(log, items)


@pytest.fixture(scope="session")
def healthy(tables):
    """Two indicators, a target out of reach, and no footprints."""
    log, items = tables
    items = items[["item_id", "title"]].assign(fat=items["kg_co2e"], fibre=items.index % 5)
    settings = {"indicators": {"fat": "lower", "fibre": "higher"}, "choice": {"target": 1}, "rerank": {"lambdas": 40}}
    return Study(Config(backbones=["popular"], **settings)).run(log, items)
