"""A page stays under 10 MB, whatever the run."""

import numpy as np
import pandas as pd
import pytest

from greentilt.report import wording
from greentilt.report.page import render
from greentilt.store.summary import RunSummary, StudySummary
from tests.report.examples import figures_of, finetuned

BACKBONES = "bpr", "neumf", "lightgcn", "sasrec", "fdsa", "fearec", "grape", "popular", "own"
METHODS = "linear", "utility", "folded", "cfars", "fhfrs", "grace", "control"


def enlarged(run, settings, variants):
    """Every backbone and method, and text that is long and grows sixfold when it is escaped."""
    summary, _, trials = finetuned(run)
    summary = summary.to_json()
    long, random = "'" * 5000, np.random.default_rng(0)
    variants = {f"{number}{long}": {"method": "linear"} for number in range(variants)}
    curves = [(backbone, method) for backbone in BACKBONES for method in [*METHODS, *variants]]
    steps = np.tile(np.arange(settings), 2 * len(curves))
    measures = "ndcg", "bought_kg", "revenue"
    columns = [
        name.format(each) for each in measures for name in ("{}", "{}_change", "{}_change_se", "smoothed_{}_change")
    ]
    columns += ["kg_co2e", "kg_change"]
    points = pd.DataFrame({name: random.random(len(steps)) / 7 for name in columns})
    keys = pd.DataFrame([(*key, split) for key in curves for split in ("validation", "test")], dtype="category")
    points[["backbone", "method", "split"]] = keys.loc[keys.index.repeat(settings)].reset_index(drop=True)
    item = summary["example"]["items"][0] | {"title": long, "category": long}
    listed = {key: value for key, value in item.items() if key != "held_out"}
    shopper = {key: list(range(30)) for key in ("history", "before", "after", "chosen")} | {"history": list(range(10))}
    heavy = summary["footprints"]["heaviest"][0] | {"title": long, "evidence": long, "item_id": long, "narrowing": 0.1}
    summary |= {
        "results": summary["results"][:1] + [summary["decision"] | {"backbone": b, "method": m} for b, m in curves],
        "preferred": dict.fromkeys(BACKBONES, "grace"),
        "cautions": [long] * 100,
        "config": summary["config"] | {"variants": variants, "label": long},
        "footprints": summary["footprints"] | {"heaviest": [heavy] * 100, "worth_measuring": [heavy] * 100},
        "shoppers": {"items": [listed] * 30, "sample": [shopper] * len(summary["shoppers"]["sample"])},
        "example": {
            "items": [item] * 1830,
            "steps": [{"setting": float(at), "list": list(range(30 * at, 30 * at + 30))} for at in range(61)],
        },
    }
    points = points.assign(setting=steps / 7, chosen=steps == 5, pareto=True)
    return summary, points, pd.concat([trials] * 500, ignore_index=True)


@pytest.mark.slow
@pytest.mark.parametrize(("settings", "variants"), [(10_000, 0), (300, 40)])
def test_a_huge_run_stays_under_10_mb(run, settings, variants):
    summary, points, trials = enlarged(run, settings, variants)
    page = render(RunSummary.model_validate(summary), points, trials)
    assert len(page.encode()) < 10_000_000
    drawn = [
        each for each in figures_of(page)["frontier"][0]["data"] if each["name"] == "GRACE" and "yaxis" not in each
    ]
    backbones_drawn = 4 if variants else len(BACKBONES)  # 80 curves hold four backbones of 20 methods
    assert sum(each["customdata"].count(5 / 7) for each in drawn) == backbones_drawn


@pytest.mark.slow
def test_a_huge_study_stays_under_10_mb(run):
    summary, points, _ = enlarged(run, 60, 15)
    run = RunSummary.model_validate(summary)
    runs = {f"{number}{'&' * 200}": run for number in range(60)}
    points = pd.concat([points.assign(catalog=name) for name in runs], ignore_index=True)
    page = render(wording.with_wording(StudySummary.of(runs, "")), points, None)
    assert len(page.encode()) < 10_000_000
    assert "The plots of 40 more catalogs are in their own reports" in page
