"""The report and its words. Runs use popularity, which needs no Ray; other methods are its figures renamed."""

import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from greentilt import Config, Study
from greentilt.demo.shop import generate
from greentilt.report import benchmark, opening, papers, terms, wording
from greentilt.report.curves import thinned
from greentilt.report.page import render
from greentilt.store.locations import Location
from greentilt.store.summary import RunSummary, StudySummary, read_summary

HOSTILE = '<a href="#">"&amp;</a><i>%{x}</script><img src=x>'
STORED = Path(__file__).parents[1] / "stored"
BACKBONES = "bpr", "neumf", "lightgcn", "sasrec", "fdsa", "fearec", "grape", "popular", "own"
METHODS = "linear", "utility", "folded", "cfars", "fhfrs", "grace", "control"
MMR = {"label": "MMR", "setting_name": "strength", "setting_phrase": "a strength of {}", "meaning": "less of the same"}
BACK_TEST = {"hidden": 120, "measured_share": 0.4, "claimed": -0.31, "low": -0.38, "high": -0.22, "true": -0.29}


@pytest.fixture(scope="module")
def tables():
    log, items = generate(shoppers=800)
    return log, items.fillna({"kg_co2e": 5})


@pytest.fixture(scope="module")
def run(tables, tmp_path_factory):
    log, items = tables
    items = items.assign(title=items["item_id"] + HOSTILE, category=HOSTILE + items["category"])
    config = Config(backbones=["popular"], label=HOSTILE, choice={"margin": 0}, rerank={"lambdas": 80})
    return Study(config, tmp_path_factory.mktemp("report")).run(log, items)


@pytest.fixture(scope="module")
def healthy(tables):
    """Two indicators, a target out of reach, and no footprints."""
    log, items = tables
    items = items[["item_id", "title"]].assign(fat=items["kg_co2e"], fibre=items.index % 5)
    settings = {"indicators": {"fat": "lower", "fibre": "higher"}, "choice": {"target": 1}, "rerank": {"lambdas": 40}}
    return Study(Config(backbones=["popular"], **settings)).run(log, items)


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
    trials = curve.query("split == 'validation'").reset_index(drop=True)[
        ["setting", "ndcg", "ndcg_change", "kg_co2e", "kg_change"]
    ]
    trials = trials.assign(
        trial=range(16),
        status=["stopped", "finished"] * 7 + ["finished", "failed"],
        reason=[""] * 15 + [HOSTILE],
        winner=trials.index == 13,
        **{"grace.tau": random.lognormal(size=16), "grace.combine": [HOSTILE, "mgda"] * 8},
    )
    trials.loc[15, ["setting", "ndcg", "ndcg_change", "kg_co2e", "kg_change"]] = np.nan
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


def test_the_page_opens_with_the_decision_and_keeps_text_as_text(run):
    page, row = run.report().decode(), run.summary["decision"]
    first_screen = words_of(page[: page.index("<h2>")])
    assert f"{-row['kg_change']:.0%} less carbon" in re.search("<h1>(.*)</h1>", page)[1]
    for part in (
        run.summary["sentence"],
        f"{row['kg_change_low']:+.1%} to {row['kg_change_high']:+.1%}",
        "800 test users",
        f"{row['hits']} lists",
    ):
        assert part in first_screen
    assert HOSTILE in first_screen
    assert "<img src=x>" not in page + render(*finetuned(run))


def test_report_writes_the_same_page_again(run):
    file = Path(str(run.folder)) / "report.html"
    page = file.read_bytes()
    file.unlink()
    Study(out=file.parent).report()
    assert file.read_bytes() == page


def test_the_plots_mark_the_decision_where_the_summary_has_it(run):
    figures, row = figures_of(run.report().decode()), run.summary["decision"]
    for name, x, y in (("frontier", "kg_co2e", "ndcg"), ("close-up", "kg_change", "ndcg_change")):
        star = trace(figures[name][0], "the decision")
        assert star["x"] + star["y"] == pytest.approx([row[x], row[y]], rel=1e-4)
    chosen = run.points.query("chosen and split == 'validation' and method == @row['method']").iloc[0]
    star = trace(figures["sensitivity"][0], f"chosen: {row['setting']:.12g}")
    assert star["y"] == pytest.approx([chosen["ndcg_change"], chosen["kg_change"]], rel=1e-4)
    assert [figures["sensitivity"][0]["layout"]["shapes"][0][edge] for edge in ("y0", "y1")] == [-0.05, 0]


@pytest.mark.parametrize(
    ("changes", "start"),
    [
        ({}, "Re-rank BPR with lambda = 0.25: on test, the footprint of the top 10 falls by 30.0%, and NDCG@10 falls"),
        ({"method": "utility"}, "Re-rank BPR with the utility rule at a price of 0.25 per kg:"),
        ({"method": "folded"}, "Re-rank BPR with the folded rule at a price of 0.25 per kg:"),
        ({"method": "cfars"}, "Re-rank BPR with CFARS at 1 - delta = 0.25:"),
        ({"method": "fhfrs"}, "Re-rank BPR with FHFRS at a penalty of 0.25:"),
        ({"method": "grace", "setting": 48.0}, "Fine-tune BPR with GRACE for 48 steps:"),
        ({"setting": 0.0}, "Keep the ranking of BPR: no setting was shown on validation to save carbon within the 5%"),
        ({"method": "none", "setting": None}, "The lists come from BPR"),
    ],
)
def test_each_method_has_its_own_words(run, changes, start):
    assert worded(decided(run, **changes)).sentence.startswith(start)


def with_own_parts(run, words, label):
    """The run as if a user's own re-ranker and backbone had made it, with a variant of that re-ranker."""
    renamed = {"popular": "mine", run.summary["decision"]["method"]: "mmr"}

    def own(row):
        return row | {key: renamed.get(row[key], row[key]) for key in ("backbone", "method")}

    decision, points = own(run.summary["decision"]), run.points.replace(renamed)
    summary = run.summary | {
        "decision": decision,
        "results": [*map(own, run.summary["results"]), decision | {"method": "gentle"}],
        "preferred": {"mine": "mmr"},
        "methods": {"mmr": words},
        "backbones": {"mine": label},
        "config": run.summary["config"] | {"variants": {"gentle": {"method": "mmr", "choice": {"target": 0.1}}}},
    }
    return summary, pd.concat([points, points.query("method == 'mmr'").assign(method="gentle")])


def test_a_users_own_parts_read_well(run):
    summary, points = with_own_parts(run, MMR, "Two towers")
    page = render(worded(summary), points, None)
    words, figures = words_of(page), figures_of(page)
    assert f"Re-rank Two towers with MMR at a strength of {summary['decision']['setting']:.12g}: on test" in words
    assert "mmr MMR: less of the same. Setting: strength. gentle Your variant of mmr: less of the same." in words
    colours = [each["line"]["color"] for each in figures["frontier"][0]["data"] if "customdata" in each]
    assert len(set(colours)) == len(colours) == 3
    assert figures["sensitivity"][-1]["layout"]["shapes"][0]["name"] == "10% target"


def test_the_words_of_a_users_own_parts_stay_text(run):
    summary, points = with_own_parts(run, dict.fromkeys(MMR, f"<i>{HOSTILE} {{0}} {{}}"), f"<i>{HOSTILE}")
    study = joined({"a": (summary, points), "b": (summary, points)})
    for page in (render(worded(summary), points, None), render(*study, None)):
        assert HOSTILE in words_of(page)
        assert "<i>" not in page[: page.index("<script>")] + json.dumps(figures_of(page))


def test_no_paper_tables_unless_they_were_asked_for(run):
    assert papers.tables_markdown(worded(run.summary)) is None


def test_the_benchmark_page_opens_with_the_estimator_on_the_capped_products():
    names = [(name, scope) for name in ("mine", "neighbours", "constant") for scope in ("all", "up to 10,000 kg")]
    scores = pd.DataFrame(names, columns=["estimator", "scope"]).assign(n=[1300, 1200] * 3)
    scores = scores.assign(**dict.fromkeys(terms.ERRORS, np.arange(1.0, 7)))
    kg = dict.fromkeys(("true_kg_co2e", "kg_co2e", "neighbour_kg_co2e"), (1.0, 2.0))
    page = benchmark.render(scores, pd.DataFrame({"title": HOSTILE, "category": HOSTILE} | kg), "company-out")
    assert "On 1,200 products of up to 10,000 kg, the mine estimator is typically off by a factor of 2.00" in words_of(
        page
    )
    assert "<i>" not in json.dumps(figures_of(page))


def test_grace_is_shown_beside_its_control_and_its_trials(run):
    summary, points, trials = finetuned(run)
    assert summary.sentence.endswith("green loss, the footprint rises by 0.4% and NDCG@10 rises by 1.5%.")
    assert worded(decided(run, method="grace", setting=0)).sentence.endswith("the original model is kept.")
    page = render(summary, points, trials)
    figures = figures_of(page)
    assert {"lambda rule", "GRACE", "control"} <= {each["name"] for each in figures["frontier"][0]["data"]}
    assert trace(figures["trials"][0], "winner")["x"] == pytest.approx([trials["kg_change"][13]], rel=1e-4)
    tau = trace(figures["trials-1"][0], "footprint")
    assert sorted(zip(tau["x"], tau["y"], strict=True)) == pytest.approx(
        trials.dropna().sort_values("grace.tau")[["grace.tau", "kg_change"]].to_numpy(), rel=1e-4
    )
    assert figures["sensitivity"][-1]["layout"]["shapes"][0]["name"] == "10% accuracy budget"
    assert "claimed -31.0% among those items (-38.0% to -22.0%). The measurements show -29.0%" in words_of(page)


def test_indicators_are_told_apart_and_a_missed_target_is_said(healthy):
    page, row = healthy.report().decode(), healthy.summary["decision"]
    words = words_of(page)
    assert f"(fat {row['fat_change']:+.1%}, fibre {row['fibre_change']:+.1%})" in healthy.summary["sentence"]
    assert healthy.summary["sentence"].endswith("No setting reached the 100% target; this is the greenest.")
    assert {"fat (lower is better)", "fibre (higher is better)", "Target"} <= set(
        wording.results_table(worded(healthy.summary))
    )
    assert not re.search("budget|carbon|CO2|footprint", words + json.dumps(figures_of(page)))


def test_cautions(run):
    def said(summary=run.summary, **changes):
        return " ".join(worded(summary | changes).cautions)

    footprints, popular = run.summary["footprints"], run.summary["results"][0]
    assert not re.search("popularity|estimated|back-test", said(back_test=BACK_TEST))
    assert said(results=[popular | {"backbone": "bpr"}, popular]).startswith("BPR does not beat popularity")
    assert "Under 1% of the footprint shown is estimated" in said(footprints=footprints | {"estimated_share": 0.002})
    assert "Over 99% of" in said(footprints=footprints | {"estimated_share": 0.998})
    assert "likely smaller" not in said()
    assert "likely smaller" in said(footprints=footprints | {"shrinks_errors": False})
    assert "outside the interval" in said(back_test=BACK_TEST | {"true": -0.1})
    assert "budget held on validation but not on test" in said(decided(run, ndcg_change=-0.06))
    assert "budget" not in said(decided(run, ndcg_change=-0.06), target=0.2)
    assert "40% target was met on validation but not on test (-30.0%)" in said(decided(run), target=0.4)
    assert "Worse than in the untouched lists: footprint" in said(decided(run, kg_change_low=0.01))


def test_the_headline_claims_no_more_than_the_test_shows(run):
    assert opening.headline(worded(decided(run))).endswith("carry 30% less carbon, for 2.0% less accuracy.")
    assert opening.headline(worded(decided(run, kg_change_high=0.1))).endswith("The saving is not certain.")
    assert "did not lower carbon" in opening.headline(worded(decided(run, kg_change=0.01)))
    assert "an estimated" in opening.headline(finetuned(run)[0])


def test_unknown_figures_and_untouched_lists_are_drawn(run, tables):
    def unknown(row):
        return row | {name: None for name in row if "_change" in name}

    summary = run.summary | {"decision": unknown(run.summary["decision"]), "split": None}
    summary |= {name: list(map(unknown, summary[name])) for name in ("results", "user_groups")}
    summary |= {"back_test": BACK_TEST | dict.fromkeys(("claimed", "low", "high", "true"))}
    points = run.points.assign(**dict.fromkeys(run.points.filter(like="_change"), np.nan))
    trained = Study(Config(backbones=["popular"])).train(*tables)
    study = render(*joined(dict.fromkeys("ab", (trained.summary, trained.points))), None)
    for page in (render(worded(summary), points, None), trained.report().decode(), study):
        assert not re.search(r"\b(None|nan)\b", words_of(page).replace("None was run", ""))
        assert "NaN" not in page.partition('id="figures">')[2]


def test_a_study_has_a_heat_map_of_its_catalogs(run, healthy):
    summary, points = two_catalogs(run, healthy, "both")
    page = render(summary, points, None)
    assert summary.sentence.startswith("Change the ranking in 2 of 2 catalogs: on test, the objective of the lists")
    assert wording.results_table(summary)["Catalog"].tolist() == [HOSTILE] * 3 + ["meals"] * 3
    expected = [[run.summary["decision"]["kg_change"]], [healthy.summary["decision"]["burden_change"]]]
    assert figures_of(page)["heat-map"][0]["data"][0]["z"] == pytest.approx(np.array(expected), rel=1e-4)
    assert run.summary["sentence"] in words_of(page)


@given(size=st.integers(1, 400), count=st.integers(2, 50), seed=st.integers(0, 99))
def test_thinning_keeps_the_ends_the_choice_and_the_shape(size, count, seed):
    random = np.random.default_rng(seed)
    curve = pd.DataFrame({"kg_change": -random.lognormal(size=size, sigma=2).cumsum(), "ndcg_change": 0.0})
    curve["chosen"] = curve.index == random.integers(size)
    kept = thinned(curve, "kg_co2e", count)
    assert {0, size - 1, curve["chosen"].argmax()} <= set(kept.index)
    assert len(kept) <= count + 2
    skipped = kept["kg_change"].reindex(curve.index).ffill() - curve["kg_change"]
    assert skipped.max() <= np.ptp(curve["kg_change"]) / (count - 1) * (1 + 1e-9)


def enlarged(run, settings, variants):
    """Every backbone and method, and text that is long and grows sixfold when it is escaped."""
    summary, _, trials = finetuned(run)
    summary = summary.to_json()
    long, random = "'" * 5000, np.random.default_rng(0)
    variants = {f"{number}{long}": {"method": "linear"} for number in range(variants)}
    curves = [(backbone, method) for backbone in BACKBONES for method in [*METHODS, *variants]]
    steps = np.tile(np.arange(settings), 2 * len(curves))
    columns = "ndcg", "ndcg_change", "ndcg_change_se", "kg_co2e", "kg_change"
    points = pd.DataFrame({name: random.random(len(steps)) / 7 for name in columns})
    keys = pd.DataFrame([(*key, split) for key in curves for split in ("validation", "test")], dtype="category")
    points[["backbone", "method", "split"]] = keys.loc[keys.index.repeat(settings)].reset_index(drop=True)
    item = summary["example"]["items"][0] | {"title": long, "category": long}
    heavy = summary["footprints"]["heaviest"][0] | {"title": long, "evidence": long, "item_id": long, "narrowing": 0.1}
    summary |= {
        "results": summary["results"][:1] + [summary["decision"] | {"backbone": b, "method": m} for b, m in curves],
        "preferred": dict.fromkeys(BACKBONES, "grace"),
        "cautions": [long] * 100,
        "config": summary["config"] | {"variants": variants, "label": long},
        "footprints": summary["footprints"] | {"heaviest": [heavy] * 100, "worth_measuring": [heavy] * 100},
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
    drawn = [each for each in figures_of(page)["frontier"][0]["data"] if each["name"] == "GRACE"]
    assert sum(each["customdata"].count(5 / 7) for each in drawn) == len(BACKBONES)


@pytest.mark.slow
def test_a_huge_study_stays_under_10_mb(run):
    summary, points, _ = enlarged(run, 60, 15)
    run = RunSummary.model_validate(summary)
    runs = {f"{number}{'&' * 200}": run for number in range(60)}
    points = pd.concat([points.assign(catalog=name) for name in runs], ignore_index=True)
    page = render(wording.with_wording(StudySummary.of(runs, "")), points, None)
    assert len(page.encode()) < 10_000_000
    assert "The plots of 40 more catalogs are in their own reports" in page


def browse(page, folder):
    """What report_probe.js saw."""
    if not shutil.which("chromium"):
        pytest.skip("chromium is not on PATH")
    probe = (Path(__file__).parent / "report_probe.js").read_text()
    (folder / "page.html").write_text(page.replace("</head>", f"<script>{probe}</script></head>", 1))
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    command = ["chromium", *(f"--{flag}" for flag in flags.split()), "--disable-sync", f"--user-data-dir={folder}"]
    command += ["--no-sandbox"] * (os.geteuid() == 0) + ["--host-resolver-rules=MAP * ~NOTFOUND", "--dump-dom"]
    command += ["--virtual-time-budget=60000", "--enable-logging=stderr", (folder / "page.html").as_uri()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    seen = json.loads(unquote(re.search("<title>(.*?)</title>", done.stdout)[1]))
    assert ":CONSOLE" not in done.stderr
    assert (seen["problems"], seen["fetched"], seen["injected"]) == ([], [], 0)
    assert seen["drawn"] == seen["places"]
    assert all(seen["views"])
    saved = [(each["name"], each["tag"], each["width"]) for each in seen["saved"]]
    assert saved == [(f"{name}.svg", "svg", "720") for name in seen["places"]]
    return seen


@pytest.mark.slow
def test_in_a_browser_the_slider_moves_the_list_and_plots_are_saved(run, tmp_path):
    seen, example = browse(run.report().decode(), tmp_path), run.summary["example"]
    lists = {step["setting"]: [example["items"][at]["title"] for at in step["list"]] for step in example["steps"]}
    chosen = lists[run.summary["decision"]["setting"]]
    assert seen["lists"] == [chosen, lists[0], lists[max(lists)], chosen]
    assert lists[0] != chosen != lists[max(lists)]
    assert seen["places"] == ["frontier", "close-up", "sensitivity", "heat-map", "split"]
    assert "kg CO2e per item in the top 10" in seen["saved"][0]["text"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["search", "study"])
def test_in_a_browser_names_in_plots_stay_text(run, healthy, kind, tmp_path):
    parts = finetuned(run) if kind == "search" else (*two_catalogs(run, healthy, HOSTILE), None)
    seen = browse(render(*parts), tmp_path)
    assert terms.clipped(HOSTILE, 40) in seen["labels"]
    assert {"trials", "trials-2", "back-test"} <= set(seen["places"]) or kind == "study"
