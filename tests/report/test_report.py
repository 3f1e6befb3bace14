"""The report and its words. Runs use popularity, which needs no Ray; other methods are its figures renamed."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from greentilt import Config, Study
from greentilt.report import papers, wording
from greentilt.report.page import render
from tests.report.examples import (
    BACK_TEST,
    HOSTILE,
    decided,
    figures_of,
    finetuned,
    joined,
    trace,
    two_catalogs,
    worded,
    words_of,
)

MMR = {"label": "MMR", "setting_name": "strength", "setting_phrase": "a strength of {}", "meaning": "less of the same"}


def test_the_page_opens_with_the_decision_and_keeps_text_as_text(run):
    page, row = run.report().decode(), run.summary["decision"]
    first_screen = words_of(page[: page.index("<h2>")])
    assert f"{-row['bought_kg_change']:.0%} less carbon per purchase" in re.search("<h1>(.*)</h1>", page)[1]
    for name in ("bought_kg", "ndcg", "kg"):
        assert f"{row[f'{name}_change_low']:+.1%} to {row[f'{name}_change_high']:+.1%}" in first_screen
    for part in ("lists.parquet", "offline estimate", "800 test shoppers", f"{row['hits']} lists"):
        assert part in first_screen
    assert not re.search(
        "NDCG|lambda|strength|[Rr]e-rank|backbone", re.sub("greentilt recommend.*?parquet", "", first_screen)
    )
    assert run.summary["sentence"] in words_of(page)
    assert HOSTILE in first_screen
    assert "<img src=x>" not in page + render(*finetuned(run))


def test_report_writes_the_same_page_again(run):
    file = Path(str(run.folder)) / "report.html"
    page = file.read_bytes()
    file.unlink()
    Study(out=file.parent).report()
    assert file.read_bytes() == page


@pytest.mark.parametrize(
    ("changes", "start"),
    [
        (
            {},
            "Re-rank BPR with linear at lambda = 0.25: on test, carbon per purchase falls by 20.0%, and NDCG@10 falls",
        ),
        ({"method": "utility"}, "Re-rank BPR with utility at a strength of 0.25:"),
        ({"method": "folded"}, "Re-rank BPR with folded at a strength of 0.25:"),
        ({"method": "cfars"}, "Re-rank BPR with CFARS at 1 - delta = 0.25:"),
        ({"method": "fhfrs"}, "Re-rank BPR with FHFRS at a penalty of 0.25:"),
        ({"method": "grace", "setting": 48.0}, "Fine-tune BPR with GRACE for 48 steps:"),
        ({"setting": 0.0}, "Keep the ranking of BPR: no setting was shown on validation to save carbon within the 5%"),
        ({"method": "none", "setting": None}, "The lists come from BPR"),
    ],
)
def test_each_method_has_its_own_words(run, changes, start):
    assert worded(
        decided(run, bought_kg_change=-0.2, revenue_change=None, **changes) | {"money": None}
    ).sentence.startswith(start)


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
    colours = [each["line"]["color"] for each in figures["frontier"][0]["data"] if each.get("showlegend")]
    assert len(set(colours)) == len(colours) == 4
    assert figures["sensitivity"][-1]["layout"]["shapes"][0]["name"] == "10% target"


def test_the_words_of_a_users_own_parts_stay_text(run):
    summary, points = with_own_parts(run, dict.fromkeys(MMR, f"<i>{HOSTILE} {{0}} {{}}"), f"<i>{HOSTILE}")
    study = joined({"a": (summary, points), "b": (summary, points)})
    for page in (render(worded(summary), points, None), render(*study, None)):
        assert HOSTILE in words_of(page)
        assert "<i>" not in page[: page.index("<script>")] + json.dumps(figures_of(page))


def test_no_paper_tables_unless_they_were_asked_for(run):
    assert papers.tables_markdown(worded(run.summary)) is None


def test_grace_is_shown_beside_its_control_and_its_trials(run):
    summary, points, trials = finetuned(run)
    assert summary.sentence.endswith("green loss, the footprint rises by 0.4% and NDCG@10 rises by 1.5%.")
    assert worded(decided(run, method="grace", setting=0)).sentence.endswith("the original model is kept.")
    page = render(summary, points, trials)
    figures = figures_of(page)
    assert {"linear", "GRACE", "control"} <= {each["name"] for each in figures["frontier"][0]["data"]}
    assert trace(figures["trials"][0], "winner")["x"] == pytest.approx([trials["bought_kg_change"][13]], rel=1e-4)
    tau = trace(figures["trials-1"][0], "carbon per purchase")
    assert sorted(zip(tau["x"], tau["y"], strict=True)) == pytest.approx(
        trials.dropna().sort_values("grace.tau")[["grace.tau", "bought_kg_change"]].to_numpy(), rel=1e-4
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
    assert "budget" not in words_of(page[: page.index("<h2>")]).replace("see “Other budgets”", "")
    words = words.replace(healthy.summary["methods"]["purchase"]["meaning"], "")
    assert not re.search("carbon|CO2|footprint", words + json.dumps(figures_of(page)))


def test_cautions(run):
    def said(summary=run.summary, **changes):
        return " ".join(worded(summary | changes).cautions)

    footprints, popular = run.summary["footprints"], run.summary["results"][0]
    assert not re.search("popularity|estimated|back-test", said(back_test=BACK_TEST))
    assert said(results=[popular | {"backbone": "bpr"}, popular]).count("BPR does not beat popularity") == 1
    assert "Under 1% of the footprint shown is estimated" in said(footprints=footprints | {"estimated_share": 0.002})
    assert "Over 99% of" in said(footprints=footprints | {"estimated_share": 0.998})
    assert "likely smaller" not in said()
    assert "likely smaller" in said(footprints=footprints | {"shrinks_errors": False})
    assert "outside the interval" in said(back_test=BACK_TEST | {"true": -0.1})
    assert "budget held on validation but not on test" in said(decided(run, ndcg_change=-0.06))
    assert "budget" not in said(decided(run, ndcg_change=-0.06), target=0.2)
    assert "40% target was met on validation but not on test (-30.0%)" in said(
        decided(run, bought_kg_change=-0.3), target=0.4
    )
    assert "Worse than in the untouched lists: footprint" in said(decided(run, kg_change_low=0.01))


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
    assert "chose a new ranking in 2 of 2 catalogs: on test, the objective per purchase" in summary.sentence
    assert wording.results_table(summary)["Catalog"].tolist() == [HOSTILE] * 4 + ["meals"] * 4
    expected = [[run.summary["decision"]["bought_kg_change"]], [healthy.summary["decision"]["bought_burden_change"]]]
    assert figures_of(page)["heat-map"][0]["data"][0]["z"] == pytest.approx(np.array(expected), rel=1e-4)
    assert run.summary["sentence"] in words_of(page)
