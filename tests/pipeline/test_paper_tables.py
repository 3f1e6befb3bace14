"""The tables in the papers' layouts, and the configs that ask for them."""

from pathlib import Path

import numpy as np
import pytest

from greentilt import Config, InputError, Study
from greentilt.cli import main
from greentilt.demo.shop import generate
from greentilt.report import papers

CONFIGS = Path(__file__).parents[2] / "configs"
FIXED = "<b>A | B</b>"
SETTINGS = {
    "methods": ["linear"],
    "rerank": {"k": 8, "grids": {"cfars": [0.9]}},
    "variants": {FIXED: {"method": "cfars", "choice.rule": "ndcg"}},
    "tables": {"cutoffs": [3, 8], "compare": ["linear", FIXED], "ablation": [FIXED], "reduction": True},
}


@pytest.fixture(scope="module")
def swept(scored_shop):
    candidates, items, heldout = scored_shop(1200)
    study = Study(Config(**SETTINGS))
    return study, study.sweep(candidates, items, heldout.assign(split=["validation", "test"] * 600)), heldout[1::2]


def table_of(result, title):
    return next(each.table for each in papers.tables(result.record) if each.title == title)


@pytest.mark.parametrize("method", ["none", "linear", FIXED])
@pytest.mark.parametrize("k", [3, 8])
def test_each_cell_is_that_of_the_shipped_lists(swept, method, k):
    study, result, test = swept
    lists = study.recommend(test["user_id"].tolist(), method=method).query(f"rank <= {k}")
    hits = lists.merge(test)["rank"]
    expected = [len(hits) / len(test), (1 / np.log2(hits + 1)).sum() / len(test), lists["kg_co2e"].mean()]
    cells = table_of(result, "Methods").query(f"K == {k}")["Original" if method == "none" else method]
    assert [float(cell.split()[0]) for cell in cells] == pytest.approx(expected, rel=1e-3)


def test_a_variant_chosen_by_ndcg_takes_its_one_setting_whatever_it_costs(swept):
    row = swept[1].results.set_index("method").loc[FIXED]
    assert row["setting"] == 0.9
    assert row["ndcg_change"] < -0.05


def test_ranks_count_lower_carbon_and_higher_accuracy_as_better(swept):
    ranks = table_of(swept[1], "Mean ranks").set_index("Metrics")
    assert ranks["Comparisons"].tolist() == [6, 4, 2]
    assert ranks.loc["Indicators", ["Original", "linear", FIXED]].tolist() == ["3.00", "2.00", "1.00"]
    assert ranks.loc["Accuracy", FIXED] == "3.00"


def test_hindsight_is_the_greenest_point_within_the_budget_on_test(swept):
    result = swept[1]
    within = result.points.query("method == 'linear' and split == 'test' and ndcg_change >= -0.05")
    assert table_of(result, "Reduction within the budget")["In hindsight"][0] == f"{within['kg_change'].min():+.1%}"


def test_names_stay_text_in_the_report_and_in_markdown(swept):
    folder = Path(swept[1].folder.path)
    assert r"| \<b\>A \| B\</b\> |" in (folder / "tables.md").read_text(encoding="utf-8")
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "Mean ranks" in page
    assert FIXED not in page


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tables.cutoffs": [20]}, "Set rerank.k to 20"),
        ({"tables.compare": ["utility"]}, "'utility' is not among"),
        ({"tables.estimators": ["neighbours"]}, "No reference"),
        ({"choice.rule": "ndcg"}, "in a variant"),
    ],
)
def test_tables_that_cannot_be_filled_are_refused_before_the_work(change, message, scored_shop):
    with pytest.raises(InputError, match=message):
        Study(Config(**SETTINGS).with_overrides(change)).sweep(*scored_shop(20))


def test_the_reranking_config_runs_on_files_laid_out_as_amazons(tmp_path):
    for folder in ("amazon_2023", "carbon_catalogue"):
        (tmp_path / folder).mkdir()
    for seed, name in enumerate(("Electronics", "Home_and_Kitchen", "Sports_and_Outdoors")):
        log, items = (each.rename(columns={"item_id": "parent_asin"}) for each in generate(300, seed))
        log.to_csv(tmp_path / f"amazon_2023/{name}.csv.gz", index=False)
        items = items.fillna({"kg_co2e": 5.0})[:-100]
        items.to_json(tmp_path / f"amazon_2023/meta_{name}.jsonl.gz", orient="records", lines=True)
    items[::10].to_excel(tmp_path / "carbon_catalogue/catalogue.xlsx", index=False)
    flags = f"--data_dir {tmp_path} --backbone popular --cluster.lanes 1 --tables.estimators [neighbours]"
    main(["run", "--config", str(CONFIGS / "reranking_original.yaml"), *flags.split(), "--out", str(tmp_path / "run")])
    result = Study(None, tmp_path / "run").result()
    assert table_of(result, "Reduction within the budget")["Catalog"].nunique() == 3
    scores = Study(Config(estimate={"estimator": "neighbours"})).benchmark(items[::10]).headline
    assert table_of(result, "Footprint estimators")["Spearman"].tolist() == [f"{scores['spearman']:.3f}"]
    counts = result.catalogs["Sports & Outdoors"].summary["data"]["tables"]["interactions"]
    assert counts["event of an item outside the catalog"] == (~log["parent_asin"].isin(items["parent_asin"])).sum()
    assert 'id="across"' in (tmp_path / "run" / "report.html").read_text(encoding="utf-8")


def test_the_grace_configs_have_the_papers_settings():
    original, public = (
        Config.load(CONFIGS / f"grace_{name}.yaml").catalog_configs() for name in ("original", "public")
    )
    for config, gamma, penalty, delta in (
        (original["GreenRec"], 0.7, 0.1, 0.8),
        (original["RecipeEmission"], 0.95, 0.05, 0.95),
        (public["recipes"], 0.95, 0.05, 0.95),
    ):
        variants = config.variant_configs("fdsa")
        assert list(variants) == ["FHFRS", "CFARS", "As written", "GradNorm", "MGDA", "Default"]
        assert (variants["FHFRS"].rerank.gamma, variants["FHFRS"].rerank.grids["fhfrs"]) == (gamma, (penalty,))
        assert variants["CFARS"].rerank.grids["cfars"] == pytest.approx([1 - delta])
        assert (variants["MGDA"].grace.tau, variants["MGDA"].grace.top_n, config.rerank.k) == (0.9, 10, 20)
    assert set(public["recipes"].variant_configs("sasrec")) >= set(public["recipes"].tables.ablation)


def test_check_reads_each_catalog_as_the_run_would(tmp_path):
    log, items = generate(50)
    log.to_csv(tmp_path / "log.csv", index=False)
    items[:300].to_csv(tmp_path / "items.csv", index=False)
    tables = {"interactions": tmp_path / "log.csv", "items": tmp_path / "items.csv"}
    catalogs = {"all": tables, "listed": tables | {"read": {"catalog_only": True}}}
    kept = [table.kept for table in Study(Config(catalogs=catalogs)).check().tables if table.role == "interactions"]
    assert kept == [len(log), log["item_id"].isin(items["item_id"][:300]).sum()]


def test_a_config_adds_to_the_one_that_it_extends(tmp_path):
    (tmp_path / "base.yaml").write_text(
        "data_dir: in\nitems: i.csv\nchoice: {budget: 0.1, margin: 1}\ncatalogs: {old: {}}\nreference: s3://b/r.csv"
    )
    (tmp_path / "own.yaml").write_text(
        "catalogs: {new: {interactions: l.csv, choice: {budget: 0.3}}}\nextends: base.yaml\nchoice: {budget: 0.2}"
    )
    config = Config.load(tmp_path / "own.yaml", {"data_dir": "here", "heldout": "h.csv"})
    ((name, own),) = config.catalog_configs().items()
    assert (name, config.choice.budget, own.choice.budget, own.choice.margin) == ("new", 0.2, 0.3, 1)
    assert (own.items, own.interactions, own.heldout) == ("here/i.csv", "here/l.csv", "h.csv")
    assert own.reference == "s3://b/r.csv"
    (tmp_path / "base.yaml").write_text("extends: own.yaml")
    with pytest.raises(InputError, match="extends itself"):
        Config.load(tmp_path / "own.yaml")
