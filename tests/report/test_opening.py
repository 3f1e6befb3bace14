"""The first screen and the terminal: what they claim, what they advise, and what they warn of."""

import html
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from greentilt import Config, Study
from greentilt.api.reading import open_run
from greentilt.api.terminal import show
from greentilt.cli import main
from greentilt.evaluation.choice import ChoiceSettings, choose
from greentilt.pipeline.finetune_config import finetune_config
from greentilt.pipeline.prepare import prepare
from greentilt.report import commands, opening, risks, tables
from greentilt.report.page import render
from greentilt.store.locations import Location
from greentilt.store.ownership import FINETUNE
from greentilt.store.summary import read_summary
from tests.report.examples import STORED, joined, worded, words_of

GOOD = {"setting": 0.5, "bought_kg_change": -0.3, "bought_kg_change_high": -0.1, "revenue_change": -0.003}
GOOD |= {"ndcg_change": -0.02, "kg_change": -0.6, "kg_change_high": -0.5}
DOMINANT = {"item_id": "017", "title": "Anvil", "kg_expected": 900, "is_estimate": False, "counted_on": "purchases"}
DOMINANT |= {"typical_kg": 2, "share": 0.6, "change": -0.3, "without": -0.02, "at_typical": None}


@pytest.fixture(scope="module")
def shop(scored_shop):
    candidates, items, heldout = scored_shop(1500)
    items = items.assign(price=[f"£{2 + number % 7}" for number in items.index], category=list("abc") * 20)
    return candidates, items, heldout


@pytest.fixture(scope="module")
def swept(shop, tmp_path_factory):
    config = Config(choice={"margin": 0.5, "revenue_budget": 0.1}, rerank={"lambdas": 40})
    return Study(config, tmp_path_factory.mktemp("opening") / "it's a $(run); here").sweep(*shop)


def having(swept, row=(), **keys):
    plain = {"revenue_budget": 0.02, "weaker": None, "mix": None, "dominant": []}
    return worded(swept.summary | plain | keys | {"decision": swept.summary["decision"] | GOOD | dict(row)})


def test_the_headline_claims_no_more_than_the_test_shows(swept):
    def headline(**row):
        return opening.headline(having(swept, row))

    assert headline().endswith("give 30% less carbon per purchase, for 0.3% less revenue and 2.0% less accuracy.")
    assert "for no loss of revenue" in headline(revenue_change=0.01)
    assert headline(bought_kg_change_high=0.1).endswith("The saving is not certain.")
    assert "did not lower carbon per purchase" in headline(bought_kg_change=0.01)
    assert "cannot tell" in headline(bought_kg_change=None)
    assert "an estimated" in opening.headline(
        having(swept, footprints=swept.summary["footprints"] | {"estimated_share": 0.6})
    )
    assert opening.advice(having(swept), "run").text.startswith("Ship lists.parquet")
    assert opening.advice(having(swept, {"bought_kg_change_high": 0.1}), "run").text.startswith("Keep your lists")


def test_a_saving_on_what_is_shown_says_so(swept):
    said = "Counted on the items shown and not on purchases"
    assert opening.headline(having(swept, counted_on="shown")).startswith(f"{said}, the lists can carry 60% less")
    older = read_summary(Location.parse(STORED / "format-2"))
    assert said in opening.headline(older)
    assert [card.name for card in opening.cards(older)][1] == "Accuracy"


def test_the_cards_and_the_terminal_lead_with_purchases_and_revenue(swept, capsys):
    cards = opening.cards(swept.record)
    assert [card.name for card in cards] == ["Carbon per purchase", "Revenue", "Accuracy", "Carbon shown"]
    assert f"{swept.summary['decision']['revenue']:.2f} GBP" in cards[1].levels
    show(swept)
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == opening.headline(swept.record)
    assert all(card.name in line and card.change in line for card, line in zip(cards, lines[1:], strict=False))


@pytest.mark.parametrize(
    ("row", "start"),
    [
        ({"ndcg_change": -0.064}, "The 5% accuracy budget (-6.4%) was missed on test."),
        ({"revenue_change": -0.03}, "The 2% revenue budget (-3.0%) was missed on test."),
    ],
)
def test_a_missed_budget_comes_first_with_the_weaker_setting(swept, row, start):
    weaker = swept.summary["budgets"][0] | GOOD | {"setting": 0.00007, "bought_kg_change": -0.21}
    run = having(swept, row, weaker=weaker)
    assert opening.headline(run).startswith(start)
    assert run.sentence.startswith(start)
    assert opening.headline(run).endswith("A weaker setting stays within budget, and saves 21%.")
    study, points = joined({"shop": (run.to_json(), swept.points)})
    assert study.sentence.startswith("A budget was missed on test in 1 catalog.")
    for page in (render(run, swept.points, None), render(study, points, None)):
        first_screen = words_of(page[: page.index("<h2>")])
        assert "picked with the test in view" in first_screen
        assert "greentilt recommend . --setting 0.00007 --out lists-weaker.parquet" in first_screen
    assert shlex.split(opening.advice(run, str(swept.folder)).command)[2] == str(swept.folder)
    useless = having(swept, row, weaker=weaker | {"setting": 0.0, "bought_kg_change": 0.0})
    assert re.search("that were tried .* so keep your lists.$", opening.advice(useless, "run").text)


def test_the_weaker_setting_is_advised_with_the_same_care_as_the_decision(swept):
    def missing(high, row=(), **keys):
        weaker = swept.summary["budgets"][0] | GOOD | {"bought_kg_change_high": high}
        return having(swept, {"ndcg_change": -0.064, **dict(row)}, weaker=weaker, **keys)

    assert opening.advice(missing(-0.1), "run").text.endswith("Ship that file.")
    assert opening.advice(missing(-0.1, dominant=[DOMINANT]), "run").text.endswith("are right, ship that file.")
    for unsure in (missing(0.1), missing(-0.1, {"kg_change_high": 0.1}, counted_on="shown")):
        assert opening.advice(unsure, "run").text.endswith("the test does not prove a saving.")
        assert opening.headline(unsure).endswith("though that is not certain.")


def test_a_target_out_of_reach_is_advised_with_its_cost(swept):
    text = opening.advice(having(swept, {"goal_met": False, "revenue_change": -0.27}, target=0.9), "run").text
    assert re.match("No setting reaches the 90% target.*revenue -27.0%.*only if you accept.*Other budgets", text)


def test_a_kept_ranking_names_every_budget_that_applied(swept):
    assert having(swept, {"setting": 0.0}).sentence.endswith("5% NDCG budget and the 2% revenue budget.")
    for keys in ({"money": None}, {"revenue_budget": None}):
        assert having(swept, {"setting": 0.0}, **keys).sentence.endswith("5% NDCG budget.")


def test_a_dominant_item_names_the_measure_that_it_moves(swept):
    dominant = [DOMINANT, DOMINANT | {"counted_on": "shown"}]
    risk, other = risks.overturning(having(swept, dominant=dominant).model_copy(update={"indicators": {"a": "lower"}}))
    assert risk.endswith("The change of -30.0% in carbon per purchase would be -2.0% without it.")
    assert "-30.0% in carbon shown" in other


def test_the_budgets_give_no_interval_for_the_footprint_shown(swept):
    for line in tables.budgets(having(swept, counted_on="shown"), "run"):
        assert "(" not in line.changes["Carbon shown"]
        assert "(" in line.changes["Accuracy (95%)"]
    assert "(" in tables.budgets(swept.record, "run")[0].changes["Carbon per purchase (95%)"]


def test_a_label_loses_its_email_address(swept):
    label = "For ann@example.com"
    run = having(swept, config=swept.summary["config"] | {"label": label})
    study, points = joined({"shop": (run.to_json(), swept.points)}, label)
    for page in (render(run, swept.points, None), render(study, points, None)):
        assert "<title>For (withheld)</title>" in page
        assert "ann@" not in page


def test_what_stands_in_for_revenue_is_said(swept):
    def said(**keys):
        return " ".join(risks.overturning(having(swept, **keys)))

    assert (swept.record.guard, said()) == ("revenue", "")
    assert "each slot of a list keeps its kind" in said(money=None, guard="kind")
    assert "all items were taken as substitutes" in said(money=None, guard="none")
    mix = {"counted_on": "purchases", "rises": None, "falls": {"category": "Printers", "before": 0.1, "after": 0.02}}
    assert re.search(
        "75% of the saving.*“Printers” falls from 10.0% to 2.0%", said(mix=mix | {"within": -0.1, "mix": -0.3})
    )
    assert not said(mix=mix | {"within": -0.3, "mix": -0.1})


def test_each_budget_has_the_choice_of_validation_and_a_command_that_makes_its_lists(swept, monkeypatch):
    monkeypatch.chdir(str(swept.folder))
    page, points = swept.report().decode(), swept.points.query("method == 'purchase'")
    pasted = re.findall('<code class="command">(.*?)</code>', page[page.index("<h2>Other budgets") :])
    validation, test = points.query("split == 'validation'"), points.query("split == 'test'").set_index("setting")
    assert [row["budget"] for row in swept.summary["budgets"]] == [0.01, 0.02, 0.05, 0.1]
    for row, command in zip(swept.summary["budgets"], pasted, strict=True):
        choice = ChoiceSettings(**swept.summary["config"]["choice"] | {"budget": row["budget"]})
        assert row["setting"] == validation["setting"].iloc[choose(validation, choice)]
        assert row["bought_kg_change"] == test["bought_kg_change"][row["setting"]]
        shell = f"greentilt() {{ printf '%s\\n' \"$@\"; }}; {html.unescape(command)}"
        arguments = subprocess.run(["sh", "-c", shell], capture_output=True, text=True, check=True).stdout.splitlines()
        main(arguments)
        expected = Study(out=str(swept.folder)).recommend(setting=row["setting"])
        pd.testing.assert_frame_equal(pd.read_parquet(arguments[-1]), expected)
    pd.testing.assert_frame_equal(pd.read_parquet("lists-5pct.parquet"), swept.lists)


def test_one_mistyped_footprint_is_named(shop, swept):
    candidates, items, heldout = shop
    items = items.assign(kg_co2e=items["kg_co2e"].mask(items["item_id"] == "017", 1000 * items["kg_co2e"]))
    config = Config(choice={"margin": 0.5, "revenue_budget": 0.1}, rerank={"lambdas": 40})
    result = Study(config).sweep(candidates, items, heldout)
    page, (item, *_) = result.report().decode(), result.record.dominant
    assert (item.item_id, result.record.review.items[0].item_id) == ("017", "017")
    assert item.change == pytest.approx(result.summary["decision"]["bought_kg_change"])
    assert f"(017). At your figure of {item.kg_expected:.0f}"[:-2] in words_of(page[: page.index("<h2>")])
    assert "hinges on one footprint" in opening.headline(result.record)
    assert "017" not in [each.item_id for each in swept.record.dominant]
    assert swept.record.mix.within + swept.record.mix.mix == pytest.approx(swept.record.decision.change("bought_kg"))


def test_graces_command_repeats_the_fine_tune_from_any_folder(swept, order_shop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    orders, items = order_shop
    orders.merge(items).to_csv("orders.csv", index=False)
    items[["item_id"]].to_csv("allowed.csv", index=False)
    settings = {"choice": {"target": 0.2}, "seed": 3, "rules": {"allowed": "allowed.csv"}}
    config = Config(backbones=["bpr", "sasrec"], methods=["grace"], **settings)
    run = prepare(open_run(config, Location.parse("run"), {"interactions": "orders.csv", "items": None}))
    Path("run", FINETUNE).write_bytes(finetune_config(run, "sasrec"))
    grace = having(swept, {"method": "grace"})
    command, file = commands.lists_at(grace, grace.budgets[0], str(tmp_path / "run"), "1pct")
    monkeypatch.chdir("run")
    monkeypatch.setattr(Study, "finetune", lambda study: sys.exit(study))
    with pytest.raises(SystemExit) as stop:
        main(shlex.split(command)[1:])
    again = stop.value.code.config
    assert (again.interactions, again.items, again.backbones) == (str(tmp_path / "orders.csv"), None, ("sasrec",))
    assert again.rules.allowed == str(tmp_path / "allowed.csv")
    assert (again.seed, again.choice.budget, again.choice.target) == (3, 0.01, None)
    assert str(stop.value.code.folder / "lists.parquet") == str(Path(file).absolute())
