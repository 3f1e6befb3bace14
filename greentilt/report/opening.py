"""The first screen, for a reader who has never heard of NDCG."""

from typing import NamedTuple

from greentilt.data.indicators import KG
from greentilt.report import terms
from greentilt.report.terms import counted, interval, percent, signed
from greentilt.report.wording import estimated_sentence
from greentilt.store.row_names import BASELINE
from greentilt.store.summary import BackTest, ResultRow, RunSummary

MOST_CARDS = 7
MOSTLY_MEASURED = 0.05  # the estimated share up to which the headline does not call a saving estimated


class Card(NamedTuple):
    """One measure's change under the decision."""

    name: str
    change: str
    lines: list[str]
    warning: str


def headline(run: RunSummary) -> str:
    """The decision in one sentence, which claims no more than the test shows."""
    row, saving = run.decision, run.decision.change(run.objective) or 0
    if row.method == BASELINE:
        return "The recommender is measured as it is. No greener lists were asked for."
    if not row.setting:
        return "Leave the recommendations as they are: no change was shown to meet the goal."
    what = "carbon" if run.objective == KG else terms.clipped(run.objective)
    if saving >= 0:
        return f"The change that looked best did not lower {what} on test."
    estimated = "an estimated " if run.objective == KG and (run.estimated_share or 0) > MOSTLY_MEASURED else ""
    text = f"The items recommended can carry {estimated}{_rough(saving)} less {what}"
    if (loss := row.change("ndcg")) is not None:
        text += f", for {_rough(loss)} less accuracy" if loss <= -0.0005 else ", with no loss of accuracy on test"
    if run.target is not None and not row.goal_met:
        return f"{text}. The {percent(run.target)} target is out of reach."
    _, high = row.interval(run.objective)
    return f"{text}. The saving is not certain." if (high or 0) > 0 else f"{text}."


def _rough(change: float) -> str:
    return f"{abs(change):.0%}" if 0.0995 <= abs(change) < 0.99 else f"{abs(change):.1%}"


def cards(run: RunSummary) -> list[Card]:
    """The objective, accuracy, then every other measure. There are none where the lists stay as they are."""
    row, baseline = run.decision, run.row(run.decision.backbone, BASELINE)
    if not row.setting or baseline is None:
        return []
    found = [_card(run, baseline, *each) for each in list(terms.directions(run).items())[:MOST_CARDS]]
    levels = f"NDCG@{run.k} from {terms.number(baseline.level('ndcg'))} to {terms.number(row.level('ndcg'))}"
    is_over = run.target is None and (row.change("ndcg") or 0) < -run.budget
    warning = f"over the {percent(run.budget)} budget" if is_over else ""
    accuracy = Card("Accuracy", signed(row.change("ndcg")), [f"95% interval: {interval(row, 'ndcg')}", levels], warning)
    return [*found[:1], accuracy, *found[1:]]


def _card(run: RunSummary, baseline: ResultRow, measure: str, better: str) -> Card:
    row = run.decision
    name = "Carbon footprint" if measure == KG else f"{terms.clipped(measure, 40)} ({better} is better)"
    before, after = terms.amount(baseline.level(measure), measure), terms.amount(row.level(measure), measure)
    levels = f"From {before} to {after}{' CO2e' if measure == KG else ''} per item"
    warning = "worse" if terms.is_worse(row, measure, better) else ""
    if measure == run.objective and run.target is not None and (row.change(measure) or 0) > -run.target:
        warning = f"short of the {percent(run.target)} target"
    return Card(name, signed(row.change(measure)), [f"95% interval: {interval(row, measure)}", levels], warning)


def grounds(run: RunSummary) -> dict[str, str]:
    """What the decision rests on, by heading."""
    found, objective = {}, terms.clipped(terms.measure_name(run.objective))
    if run.decision.method != BASELINE:
        if run.target is None:
            found["Goal"] = f"The greenest lists that lose at most {percent(run.budget)} of accuracy."
        else:
            found["Goal"] = f"The most accurate lists that cut the {objective} by {percent(run.target)}."
        found["Method"] = "Chosen on one part of the users' events (validation), then measured once on another (test)."
    users = counted(run.decision.users, "test user", "test users")
    hits = counted(run.decision.hits, "list holds", "lists hold")
    found["Evidence"] = f"{users}. {hits} an item that the user went on to choose (a hit)."
    if run.estimated_share is not None:
        found["Footprints"] = estimated_sentence(run.estimated_share)
        if run.estimated_share or run.back_test:
            found["Back-test"] = _back_test(run.back_test)
    return found


def _back_test(test: BackTest | None) -> str:
    if test is None:
        return "None was run, so the estimates were not checked against measured footprints."
    hidden = counted(test.hidden, "measured footprint", "measured footprints")
    if test.true is None:
        return f"No result: the lists show too few of the {hidden} that were hidden."
    claim = f"{signed(test.claimed)} among those items ({signed(test.low)} to {signed(test.high)})"
    return f"With {hidden} hidden, estimates claimed {claim}. The measurements show {signed(test.true)}."
