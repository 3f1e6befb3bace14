"""Summaries made from a run's figures, and ways to read a page."""

import html
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd

from greentilt.report import wording
from greentilt.store.locations import Location
from greentilt.store.summary import RunSummary, StudySummary, read_summary

HOSTILE = '<a href="#">"&amp;</a><i>%{x}</script><img src=x>'
STORED = Path(__file__).parents[1] / "stored"
BACK_TEST = {"hidden": 120, "measured_share": 0.4, "claimed": -0.31, "low": -0.38, "high": -0.22, "true": -0.29}


def worded(summary):
    """A run's summary from its JSON, with the words for every built-in re-ranker, and with its sentence."""
    built_in = read_summary(Location.parse(STORED / "format-2")).to_json()
    words = {name: built_in[name] | summary[name] for name in ("methods", "backbones")}
    return wording.with_wording(RunSummary.model_validate(summary | words))


def decided(run, **changes):
    row = {"backbone": "bpr", "method": "linear", "setting": 0.25, "kg_change": -0.3, "ndcg_change": -0.02}
    return run.summary | {"decision": run.summary["decision"] | row | changes}


def joined(runs, label=""):
    """The summary and the points of a study. Each run is a summary as JSON, and its points."""
    study = StudySummary.of({name: worded(summary) for name, (summary, _) in runs.items()}, label)
    points = pd.concat([points.assign(catalog=name) for name, (_, points) in runs.items()], ignore_index=True)
    return wording.with_wording(study), points


def two_catalogs(run, healthy, label):
    return joined({HOSTILE: (run.summary, run.points), "meals": (healthy.summary, healthy.points)}, label)


def finetuned(run):
    """GRACE, its control, a variant, a back-test and a search, on the figures of `run`."""
    summary, points = run.summary, run.points.query("method == 'linear'")
    start = summary["results"][0]
    curve = points.groupby("split").head(16).assign(setting=lambda rows: rows.groupby("split").cumcount() * 8.0)
    curve = curve.assign(chosen=curve["setting"] == 48)
    control = curve.assign(kg_co2e=start["kg_co2e"], kg_change=0.004, ndcg_change=0.015)
    grace = summary["decision"] | {"method": "grace", "setting": 48.0}
    rows = [grace, grace | {"method": "control", "kg_change": 0.004, "ndcg_change": 0.015}, grace | {"method": HOSTILE}]
    curves = [curve.assign(method="grace"), control.assign(method="control"), curve.assign(method=HOSTILE)]
    random = np.random.default_rng(0)
    figures = ["setting", "ndcg", "ndcg_change", "kg_co2e", "kg_change", "bought_kg", "bought_kg_change"]
    trials = curve.query("split == 'validation'").reset_index(drop=True)[figures]
    trials = trials.assign(
        trial=range(16),
        status=["stopped", "finished"] * 7 + ["finished", "failed"],
        reason=[""] * 15 + [HOSTILE],
        winner=trials.index == 13,
        **{"grace.tau": random.lognormal(size=16), "grace.combine": [HOSTILE, "mgda"] * 8},
    )
    trials.loc[15, figures] = np.nan
    tuning = {"winner": {}, "space": ["grace.tau", "grace.combine"], "trials": 16, "tensorboard": "logs"}
    steps = summary["example"]["steps"]
    summary = summary | {
        "decision": grace,
        "results": summary["results"] + rows,
        "config": summary["config"] | {"variants": {HOSTILE: {"method": "grace", "choice.budget": 0.1}}},
        "back_test": BACK_TEST,
        "footprints": summary["footprints"] | {"estimated_share": 0.6},
        "example": summary["example"] | {"steps": [steps[0], steps[-1] | {"setting": 48.0}]},
        "tuning": tuning | {"statuses": trials["status"].value_counts().to_dict()},
    }
    summary["footprints"]["worth_measuring"] = [summary["footprints"]["heaviest"][0] | {"narrowing": 0.2}]
    return worded(summary), pd.concat([run.points, *curves]), trials


def figures_of(page):
    return json.loads(re.search('id="figures">(.*?)</script>', page)[1])


def words_of(page):
    return " ".join(html.unescape(re.sub("<(script|style|pre).*?</\\1>|<.*?>", " ", page, flags=re.S)).split())


def trace(figure, name):
    return next(each for each in figure["data"] if each.get("name") == name)
