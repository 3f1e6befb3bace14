"""The first screen, for a reader who has never heard of NDCG."""

from typing import NamedTuple

from greentilt.data.indicators import KG
from greentilt.report import changes, commands, terms
from greentilt.report.changes import NO_CHANGE, capital, rough
from greentilt.report.terms import counted, interval, percent, signed
from greentilt.report.wording import estimated_sentence
from greentilt.store.ownership import LISTS
from greentilt.store.row_names import BASELINE, GRACE, OWN_SCORES, REVENUE, bought
from greentilt.store.summary import BackTest, Figures, Findings, ResultRow, RunSummary

MOST_CARDS = 8
MOSTLY_MEASURED = 0.05  # the estimated share up to which the headline does not call a saving estimated
DECISIVE = 0.1  # an item that moves the saving by ten points gets into the headline
OFFLINE = "The saving is an offline estimate from past events. Only a live test shows what people then buy."


class Card(NamedTuple):
    """One measure's change under the decision, how sure that is, and its levels."""

    name: str
    change: str
    certainty: str
    interval: str
    levels: str
    warning: str


class Advice(NamedTuple):
    """What to do, and the command for it if it takes one."""

    text: str
    command: str = ""


def headline(run: RunSummary) -> str:
    """The decision, which claims no more than the test shows. A missed budget comes first."""
    if run.decision.method == BASELINE:
        return "The recommender is measured as it is. No greener lists were asked for."
    if not run.decision.setting:
        return "Leave the recommendations as they are: no change was shown to meet the goal."
    return " ".join(filter(None, (changes.missed_sentence(run), _claim(run), _hinge(run), _offer(run))))


def _claim(run: RunSummary) -> str:
    row, what = run.decision, changes.saving_name(run)
    saving = row.change(run.saving_measure)
    if saving is None:
        return f"The test cannot tell whether the change that looked best lowers {what}."
    if saving >= 0:
        return f"The change that looked best did not lower {what} on test."
    estimated = "an estimated " if run.objective == KG and (run.estimated_share or 0) > MOSTLY_MEASURED else ""
    text = f"{estimated}{rough(saving)} less {what}"
    if run.counted_on == "shown":
        text = f"Counted on the items shown and not on purchases, the lists can carry {text}"
    else:
        text = f"The greener lists give {text}"
    costs = [
        f"{rough(change)} less {name}" if change <= -NO_CHANGE else f"no loss of {name}"
        for measure, name in list(changes.leading(run).items())[1:]
        if (change := row.change(measure)) is not None
    ]
    text += f", for {' and '.join(costs)}." if costs else "."
    if run.target is not None and not row.goal_met:
        return f"{text} The {percent(run.target)} target is out of reach."
    return text if _is_certain(run, row) else f"{text} The saving is not certain."


def _is_certain(run: Findings, row: Figures) -> bool:
    # Of what is shown, only the decision's interval includes the footprints' uncertainty, so it must agree.
    rows, measure = [row, run.decision] if run.counted_on == "shown" else [row], run.saving_measure
    highs = [each.interval(measure)[1] for each in rows]
    return all(high is not None and high <= 0 for high in highs) and (row.change(measure) or 0) < 0


def _hinge(run: Findings) -> str:
    for item in (each for each in run.dominant if each.counted_on == run.counted_on):
        others = [each for each in (item.without, item.at_typical) if each is not None]
        if any(abs(each - item.change) >= DECISIVE for each in others):
            return "The saving hinges on one footprint, so check that first."
    return ""


def _offer(run: Findings) -> str:
    if not run.weaker or (saving := run.weaker.change(run.saving_measure) or 0) >= 0:
        return ""
    doubt = "" if _is_certain(run, run.weaker) else ", though that is not certain"
    return f"A weaker setting stays within budget, and saves {rough(saving)}{doubt}."


def advice(run: Findings, folder: str) -> Advice:
    """Which file to ship. A command names the run as `folder`."""
    row, weaker = run.decision, run.weaker
    if not row.setting:
        kept = "Change nothing. " if row.method != BASELINE else ""
        return Advice(f"{kept}{LISTS} in the run's folder holds the recommender's own top {run.k} for each shopper.")
    if changes.missed(run, row):
        over = f"Do not ship {LISTS} unless you accept that loss."
        if weaker is None:
            return Advice(f"{over} Repeat the run with a smaller budget.")
        if not (weaker.change(run.saving_measure) or 0) < 0:
            tried = "None of the weaker settings that were tried both saves anything and stays within budget"
            return Advice(f"{over} {tried}, so keep your lists.")
        command, file = commands.lists_at(run, weaker, folder, "weaker")
        outcome = f"On test the weaker setting gives {changes.listed(run, weaker)}"
        hopeful = "It was picked with the test in view, so these figures are on the hopeful side"
        again = " A new fine-tune stops near that setting, so read its report." if row.method == GRACE else ""
        how = f"This command makes {file}. {_verdict(run, weaker, 'that file')}"
        return Advice(f"{over} {outcome}. {hopeful}. {how}{again}", command)
    holds = f"That file is in the run's folder, and holds each shopper's top {run.k} under the greener ranking."
    if run.target is not None and not row.goal_met:
        short = f"No setting reaches the {percent(run.target)} target. On test the greenest gives"
        verdict = _verdict(run, row, LISTS, " only if you accept those figures")
        milder = "see “Other budgets” in the run's report" if run.budgets else "give a budget in place of the target"
        return Advice(f"{short} {changes.listed(run, row)}. {verdict} {holds} For milder lists, {milder}.")
    return Advice(f"{_verdict(run, row, LISTS)} {holds}")


def _verdict(run: Findings, row: Figures, file: str, condition: str = "") -> str:
    """Whether to ship the lists of a row, which are in `file`."""
    if not _is_certain(run, row):
        return f"Keep your lists, or try {file} on a few shoppers first: the test does not prove a saving."
    if run.dominant:
        return f"Check the footprints named below, and if they are right, ship {file}{condition}."
    return f"Ship {file}{condition}."


def cards(run: RunSummary) -> list[Card]:
    """The leading measures, then every indicator as it is shown. There are none where the lists stay as they are."""
    row, baseline = run.decision, run.row(run.decision.backbone, BASELINE)
    if not row.setting or baseline is None:
        return []
    names = {measure: capital(name) for measure, name in changes.leading(run).items()}
    for measure, better in terms.directions(run).items():
        other = f"{terms.clipped(measure, 40)} shown ({better} is better)"
        names.setdefault(measure, "Carbon shown" if measure == KG else other)
    return [
        Card(
            name,
            signed(row.change(each)),
            _certainty(row, each),
            interval(row, each),
            _levels(run, baseline, each),
            _warning(run, each),
        )
        for each, name in list(names.items())[:MOST_CARDS]
    ]


def _certainty(row: ResultRow, measure: str) -> str:
    low, high = row.interval(measure)
    if low is None or high is None:
        return "Too little data to say how sure"
    if high < 0:
        return "A clear fall"
    return "A clear rise" if low > 0 else "Could be no change"


def _levels(run: Findings, baseline: ResultRow, measure: str) -> str:
    levels = baseline.level(measure), run.decision.level(measure)
    if measure == "ndcg":
        return "How high the lists rank what people chose next"
    if measure == REVENUE:
        before, after = (terms.number(each, "{:,.2f}" if (each or 0) >= 1 else "{:.3g}") for each in levels)
        currency = f" {run.money.currency}" if run.money and run.money.currency else ""
        return f"From {before} to {after}{currency} per list, weighed by rank"
    indicator = run.objective if measure == bought(run.objective) else measure
    before, after = (terms.amount(each, indicator) for each in levels)
    unit = " CO2e" if indicator == KG else ""
    return f"From {before} to {after}{unit} per item {'shown' if indicator == measure else 'bought'}"


def _warning(run: Findings, measure: str) -> str:
    row = run.decision
    if (budget := changes.missed(run, row).get(measure)) is not None:
        return f"over the {percent(budget)} budget"
    if measure == run.saving_measure and run.target is not None and (row.change(measure) or 0) > -run.target:
        return f"short of the {percent(run.target)} target"
    better = (terms.directions(run) | {run.saving_measure: "lower"}).get(measure)
    return "worse" if better and terms.is_worse(row, measure, better) else ""


def grounds(run: RunSummary) -> dict[str, str]:
    """What the decision rests on, by heading."""
    found = {}
    if run.decision.method != BASELINE:
        found["Goal"] = _goal(run)
        is_own = run.decision.backbone == OWN_SCORES
        found["Against"] = (
            "The ranking by your scores."
            if is_own
            else "This run's recommender as it is, not the lists that you show today."
        )
        found["Method"] = "Chosen on one part of the shoppers' events (validation), then measured on another (test)."
    users = counted(run.decision.users, "test shopper", "test shoppers")
    hits = counted(run.decision.hits, "list holds", "lists hold")
    found["Evidence"] = f"{users}. {hits} an item that the shopper went on to choose (a hit)."
    if run.estimated_share is not None:
        found["Footprints"] = estimated_sentence(run.estimated_share)
        if run.estimated_share or run.back_test:
            found["Back-test"] = _back_test(run.back_test)
    return found


def _goal(run: Findings) -> str:
    if run.target is not None:
        what = changes.leading(run)[run.saving_measure]
        return f"The most accurate lists that cut the {what} by {percent(run.target)}."
    has_limit = run.money and run.revenue_budget is not None
    revenue = f" and {percent(run.revenue_budget or 0)} of {changes.revenue_name(run)}" if has_limit else ""
    return f"The greenest lists that lose at most {percent(run.budget)} of accuracy{revenue}."


def _back_test(test: BackTest | None) -> str:
    if test is None:
        return "None was run, so the estimates were not checked against measured footprints."
    hidden = counted(test.hidden, "measured footprint", "measured footprints")
    if test.true is None:
        return f"No result: the lists show too few of the {hidden} that were hidden."
    claim = f"{signed(test.claimed)} among those items ({signed(test.low)} to {signed(test.high)})"
    return f"With {hidden} hidden, estimates claimed {claim}. The measurements show {signed(test.true)}."
