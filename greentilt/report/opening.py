"""The first screen, for a reader who has never heard of NDCG."""

from typing import Any, NamedTuple

from greentilt.data.indicators import KG
from greentilt.report import terms
from greentilt.report.terms import counted, interval, percent, signed
from greentilt.report.wording import estimated_sentence
from greentilt.store.row_names import BASELINE
from greentilt.store.summary import Summary, change_column

MOST_CARDS = 7
MOSTLY_MEASURED = 0.05  # the estimated share up to which the headline does not call a saving estimated


class Card(NamedTuple):
    name: str
    change: str
    lines: list[str]
    warning: str = ""


def headline(run: Summary) -> str:
    row, objective = run["decision"], run["objective"]
    if row["method"] == BASELINE:
        return "The recommender is measured as it is. No greener lists were asked for."
    if not row["setting"]:
        return "Leave the recommendations as they are: no change was shown to meet the goal."
    column, what = change_column(objective), "carbon" if objective == KG else terms.clipped(objective)
    if (row[column] or 0) >= 0:
        return f"The change that looked best did not lower {what} on test."
    estimated = objective == KG and (run["footprints"]["estimated_share"] or 0) > MOSTLY_MEASURED
    text = f"The items recommended can carry {'an estimated ' * estimated}{_rough(row[column])} less {what}"
    if (loss := row["ndcg_change"]) is not None:
        text += f", for {_rough(loss)} less accuracy" if loss <= -0.0005 else ", with no loss of accuracy on test"
    if not row["goal_met"]:
        return f"{text}. The {percent(run['target'])} target is out of reach."
    return f"{text}.{' The saving is not certain.' * ((row[f'{column}_high'] or 0) > 0)}"


def _rough(change: float) -> str:
    return f"{abs(change):.0%}" if 0.0995 <= abs(change) < 0.99 else f"{abs(change):.1%}"


def cards(run: Summary) -> list[Card]:
    """The objective, accuracy, then every other measure. None where the lists stay as they are."""
    row = run["decision"]
    before = terms.row_of(run, row["backbone"], BASELINE)
    if not row["setting"] or before is None:
        return []
    found = []
    for measure, better in list(terms.directions(run).items())[:MOST_CARDS]:
        column, levels = change_column(measure), (terms.amount(each[measure], measure) for each in (before, row))
        name = "Carbon footprint" if measure == KG else f"{terms.clipped(measure, 40)} ({better} is better)"
        lines = [
            f"95% interval: {interval(row, column)}",
            f"From {' to '.join(levels)}{' CO2e' * (measure == KG)} per item",
        ]
        warning = "worse" * terms.is_worse(row, measure, better)
        if measure == run["objective"] and run["target"] is not None and (row[column] or 0) > -run["target"]:
            warning = f"short of the {percent(run['target'])} target"
        found.append(Card(name, signed(row[column]), lines, warning))
    levels_line = f"NDCG@{run['k']} from {terms.accuracy(before['ndcg'])} to {terms.accuracy(row['ndcg'])}"
    lines = [f"95% interval: {interval(row, 'ndcg_change')}", levels_line]
    over = run["target"] is None and (row["ndcg_change"] or 0) < -run["budget"]
    warning = f"over the {percent(run['budget'])} budget" * over
    return [found[0], Card("Accuracy", signed(row["ndcg_change"]), lines, warning), *found[1:]]


def grounds(run: Summary) -> dict[str, str]:
    """What the decision rests on."""
    row, found = run["decision"], {}
    if row["method"] != BASELINE:
        if run["target"] is None:
            goal = f"The greenest lists that lose at most {percent(run['budget'])} of accuracy"
        else:
            goal = f"The most accurate lists that cut the {_objective(run)} by {percent(run['target'])}"
        found["Goal"] = f"{goal}."
        found["Method"] = "Chosen on one part of the users' events (validation), then measured once on another (test)."
    found["Evidence"] = (
        f"{counted(row['users'], 'test user', 'test users')}. "
        f"{counted(row['hits'], 'list holds', 'lists hold')} an item that the user went on to choose (a hit)."
    )
    estimated = run["footprints"] and run["footprints"]["estimated_share"]
    if estimated is not None:
        found["Footprints"] = estimated_sentence(estimated)
        if estimated or run["back_test"]:
            found["Back-test"] = back_test(run["back_test"])
    return found


def _objective(run: Summary) -> str:
    return terms.clipped(terms.measure_name(run["objective"]))


def back_test(test: dict[str, Any] | None) -> str:
    if test is None:
        return "None was run, so the estimates were not checked against measured footprints."
    hidden = counted(test["hidden"], "measured footprint", "measured footprints")
    if test["true"] is None:
        return f"No result: the lists show too few of the {hidden} that were hidden."
    return (
        f"With {hidden} hidden, estimates claimed {signed(test['claimed'])} among those items "
        f"({signed(test['low'])} to {signed(test['high'])}). The measurements show {signed(test['true'])}."
    )
