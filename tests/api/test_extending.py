"""The three parts of docs/extending.md, each in one file outside the project."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from greentilt import Config, Study
from greentilt.demo.shop import generate

PAGE = (Path(__file__).parents[2] / "docs" / "extending.md").read_text()
MMR, SQUARED, BACKBONE, ESTIMATOR = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
BRIEFLY = {"train.epochs": 3, "rerank.pool": 20, "rerank.grids.mmr": [0.3, 0.9], "choice.budget": 1, "choice.margin": 0}
BRIEFLY |= {"choice.revenue_budget": None}


def python(folder, *arguments):
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("users-project")
    for name, code in {"my_reranker": MMR, "my_backbone": BACKBONE, "my_estimator": ESTIMATOR}.items():
        (folder / f"{name}.py").write_text(code)
    (folder / "study.yaml").write_text(re.search(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1])
    return folder


@pytest.fixture(scope="module")
def result(project, shop):
    """The shop has two shards of users, so the re-ranker and the backbone also run in Ray tasks."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(project)
        return Study(Config.load(project / "study.yaml", BRIEFLY), project / "run").run(*shop)


def test_a_study_ships_all_three(result, shop):
    decision = result.summary["decision"]
    assert (decision["backbone"], decision["method"], decision["setting"]) == ("mf", "mmr", 0.9)
    assert decision["kg_change_high"] < 0
    assert result.summary["policies"]["mf"]["mmr"]["rule"]["diversity"] == 0.3

    items = shop[1]
    unmeasured = items["kg_co2e"].isna()
    expected = items.groupby("category")["kg_co2e"].transform("median")
    assert set(result.footprints["source"][unmeasured]) == {"by-category"}
    np.testing.assert_allclose(result.footprints["kg_co2e"][unmeasured], expected[unmeasured])


def test_a_new_process_finds_the_parts_and_serves_the_same_lists(result, project):
    (project / "users.csv").write_text("user_id\nshopper-0001\n")
    command = "recommend run --users users.csv --method my_reranker.MMR --out lists.parquet"
    python(project, "-m", "greentilt", *command.split())
    expected = result.lists.query("user_id == 'shopper-0001'").reset_index(drop=True)
    pd.testing.assert_frame_equal(pd.read_parquet(project / "lists.parquet"), expected)


@pytest.mark.slow
def test_parts_that_no_worker_can_import_run_from_a_notebook_and_are_cached(tmp_path):
    interactions, items = generate(shoppers=5000)
    interactions.to_parquet(tmp_path / "log.parquet")
    items.to_parquet(tmp_path / "items.parquet")
    settings = BRIEFLY | {"methods": ["mmr", "squared"], "backbones": ["mf"], "estimate.estimator": "by-category"}
    study = f"""
study = greentilt.Study(greentilt.Config.load(None, {settings}), "run")
result = study.run("log.parquet", "items.parquet")
print(*result.results.query("backbone == 'mf'")["method"], len(result.computed))
"""
    cells = "\n".join([MMR, SQUARED, BACKBONE, ESTIMATOR, study])
    *methods, computed = python(tmp_path, "-c", cells).split()
    assert methods == ["none", "mmr", "squared"]
    assert int(computed) > 0
    assert python(tmp_path, "-c", cells).split() == [*methods, "0"]
