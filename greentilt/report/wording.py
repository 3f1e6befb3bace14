"""A summary in words, for the report and the terminal alike."""

from collections.abc import Iterator
from itertools import product

import pandas as pd

from greentilt.data.footprints import STAND_INS
from greentilt.data.indicators import COMBINED_SCORE, KG
from greentilt.data.tables.scores import IN_BOTH_SPLITS
from greentilt.report import changes, terms
from greentilt.report.changes import moves
from greentilt.report.risks import overturning
from greentilt.report.terms import Names, counted, measure_name, number, percent, signed
from greentilt.store.row_names import BASELINE, CONTROL, GRACE, REVENUE, YARDSTICKS
from greentilt.store.summary import Findings, ResultRow, RunSummary, StudySummary, Summary

FEW_HITS = 200  # below this, NDCG's change is known to several percent at best
STAND_IN = "the mean of the category or of the catalog stands in"
MOST_NAMED = 4  # indicators in one sentence


def with_wording[AnySummary: Summary](summary: AnySummary) -> AnySummary:
    """A copy with `sentence`, the decision in words, and `cautions`, what to know before quoting it.

    A study's cautions are those that its catalogs already have.
    """
    sentence, cautions = _wording(summary)
    return summary.model_copy(update={"sentence": sentence, "cautions": cautions})  # type: ignore[return-value]


def _wording(of: Summary) -> tuple[str, list[str]]:
    if isinstance(of, StudySummary):
        return _study_sentence(of), [f"{name}: {note}" for name, run in of.catalogs.items() for note in run.cautions]
    return _run_sentence(of), [
        *overturning(of),
        *_of_backbones(of),
        *_of_the_choice(of),
        *_of_the_data(of),
        *_of_footprints(of),
    ]


def _run_sentence(run: RunSummary) -> str:
    row, name = run.decision, Names(run).backbone(run.decision.backbone)
    if row.method == BASELINE:
        return f"The lists come from {name}, which reaches an NDCG@{run.k} of {number(row.level('ndcg'))} on test."
    if not row.setting:
        return f"Keep the ranking of {name}: {_why_kept(run)}."
    if row.method == GRACE:
        action = f"Fine-tune {name} with GRACE for {counted(int(row.setting), 'step', 'steps')}"
    else:
        action = f"Re-rank {name} with {_reranker(run, row.setting)}"
    text = f"{changes.missed_sentence(run)} {action}: on test, {_outcome(run)}".lstrip()
    if run.target is not None and not row.goal_met:
        text += f" No setting reached the {percent(run.target)} target; this is the greenest."
    if row.method == GRACE and (control := run.row(row.backbone, CONTROL)):
        text += (
            f" In the control, the same fine-tune without the green loss, the {measure_name(run.objective)} "
            f"{moves(control.change(run.objective))} and NDCG@{run.k} {moves(control.change('ndcg'))}."
        )
    return text


def _reranker(run: RunSummary, setting: float) -> str:
    """The decision's re-ranker at its setting."""
    names, method = Names(run), run.decision.method
    text = f"{names.words(method).label} at {names.setting(method, setting)}"
    return f"{text}, like for like" if run.config.rerank.like_for_like else text


def _outcome(run: RunSummary) -> str:
    """The headline's measure, revenue and accuracy, and then what is shown if that is not the headline."""
    row = run.decision
    shown = f"the {measure_name(run.objective)} of the top {run.k} {moves(row.change(run.objective))}"
    if run.objective == COMBINED_SCORE:
        each = [f"{measure_name(name)} {signed(row.change(name))}" for name in run.indicators]
        shown += f" ({', '.join([*each[:MOST_NAMED], '...'] if len(each) > MOST_NAMED else each)})"
    revenue = f", {changes.revenue_name(run)} {moves(row.change(REVENUE))}" if run.money else ""
    costs = f"{revenue}, and NDCG@{run.k} {moves(row.change('ndcg'))}."
    if run.counted_on == "shown":
        return shown + costs
    return f"{changes.saving_name(run)} {moves(row.change(run.saving_measure))}{costs} {changes.capital(shown)}."


def _why_kept(run: RunSummary) -> str:
    gain = "save carbon" if run.objective == KG else f"lower the {run.objective}"
    if run.target is None:
        goal = f"{gain} within the {percent(run.budget)} NDCG budget"
        if run.money and run.revenue_budget is not None:
            goal += f" and the {percent(run.revenue_budget)} {changes.revenue_name(run)} budget"
    else:
        goal = f"{gain}, let alone reach the {percent(run.target)} target"
    if run.decision.method == GRACE:
        return f"no GRACE checkpoint was shown on validation to {goal}, so the original model is kept"
    return f"no setting was shown on validation to {goal}"


def _study_sentence(study: StudySummary) -> str:
    runs = study.catalogs.values()
    changed = [run for run in runs if run.decision.setting]
    if not changed:
        return f"Keep the ranking in {'the one catalog' if len(runs) == 1 else f'all {len(runs):,} catalogs'}."
    # Savings that are counted in two ways do not compare, and every run knows the one on what is shown.
    on_purchases, name = all(run.counted_on == "purchases" for run in changed), terms.objective_name(changed)
    savings = [run.decision.change(run.saving_measure if on_purchases else run.objective) for run in changed]
    parts = [f"the {name} {'per purchase' if on_purchases else 'of the items shown'} {_spread(savings)}"]
    if revenues := [run.decision.change(REVENUE) for run in changed if run.money]:
        parts.append(f"revenue {_spread(revenues)}{' where there are prices' if len(revenues) < len(changed) else ''}")
    text = (
        f"Validation chose a new ranking in {len(changed):,} of {counted(len(runs), 'catalog', 'catalogs')}: on test, "
        f"{', '.join(parts)}, and accuracy {_spread([run.decision.change('ndcg') for run in changed])}."
    )
    if missed := sum(bool(changes.missed(run, run.decision)) for run in changed):
        return f"A budget was missed on test in {counted(missed, 'catalog', 'catalogs')}. {text}"
    return text


def _spread(values: list[float | None]) -> str:
    known = [change for change in values if change is not None]
    least, most = min(known, default=None), max(known, default=None)
    if least is None or most is None or signed(least) == signed(most):
        return moves(least)
    if most < 0:
        return f"falls by between {-most:.1%} and {-least:.1%}"
    return f"changes by between {signed(least)} and {signed(most)}"


def _of_backbones(run: RunSummary) -> Iterator[str]:
    baselines = {row.backbone: row.level("ndcg") or 0 for row in run.results if row.method == BASELINE}
    yardsticks = {name: baselines.pop(name) for name in YARDSTICKS if name in baselines}
    if not yardsticks:
        yield "There is no popularity baseline, because a sweep of your own scores sees no interaction log."
    for (backbone, ndcg), (yardstick, to_beat) in product(baselines.items(), yardsticks.items()):
        if ndcg <= to_beat:
            yield (
                f"{Names(run).backbone(backbone)} does not beat {Names(run).backbone(yardstick)} on test "
                f"(NDCG {ndcg:.4f} against {to_beat:.4f}), so its accuracy is a weak yardstick."
            )
    if imported := run.imported:
        yield (
            f"{Names(run).backbone(imported.backbone)} was imported: if its training saw the events held out here, its "
            f"accuracy is overstated. It has never met {imported.unknown.users:,} users, who get popular items, and "
            f"{imported.unknown.items:,} items, which its own lists never hold."
        )


def _of_the_choice(run: RunSummary) -> Iterator[str]:
    row, target, change = run.decision, run.target, run.decision.change(run.saving_measure)
    if row.method == BASELINE:
        return
    if changes.missed(run, row):
        yield "A budget held on validation but not on test. A larger choice.margin makes that rarer."
    if target is not None and row.goal_met and (change or 0) > -target:
        yield f"The {percent(target)} target was met on validation but not on test ({signed(change)})."
    if row.hits < FEW_HITS:
        few = counted(row.hits, "test list holds", "test lists hold")
        cautious = ", and make the choice cautious" if target is None else ""
        yield f"Only {few} a held-out item. So few say little about accuracy{cautious}."
    directions = terms.directions(run).items()
    if worse := [measure_name(name) for name, better in directions if terms.is_worse(row, name, better)]:
        yield f"Worse than in the untouched lists: {', '.join(worse)}."
    if (grace := run.row(row.backbone, GRACE)) and not grace.setting and row.method != GRACE:
        yield "No GRACE checkpoint was greener within the goal on validation, so its row is the original model."


def _of_the_data(run: RunSummary) -> Iterator[str]:
    yield from run.data.decisions
    if twice := run.data.tables.get("heldout", {}).get(IN_BOTH_SPLITS):
        yield f"{twice:,} test events are in validation too, so the test is not independent of the choice."
    if run.data.ordered_by_time is False:
        yield "The interactions have no timestamp, so the file's order was taken as the order of events."
    if run.data.items_not_in_catalog:
        yield f"{run.data.items_not_in_catalog:,} of {run.data.items:,} items are missing from the items table."
    for name, unknown in run.data.unknown_values.items():
        yield f"{counted(unknown, 'item has', 'items have')} no {name}; {STAND_IN}."


def _of_footprints(run: RunSummary) -> Iterator[str]:
    if run.footprints is None:
        return
    if run.estimated_share:
        yield estimated_sentence(run.estimated_share)
    if unknown := sum(run.footprints.sources.get(name, 0) for name in STAND_INS) + run.data.items_not_in_catalog:
        yield f"{counted(unknown, 'item has', 'items have')} no footprint; {STAND_IN}."
    if not run.footprints.shrinks_errors:
        yield (
            "This estimator's errors are large on goods unlike its reference, and re-ranking counts errors as "
            "savings: the true saving is likely smaller. The calibrated estimator allows for that."
        )
    if (test := run.back_test) and test.true is not None and not (test.low or 0) <= test.true <= (test.high or 0):
        yield (
            f"In the back-test, estimates claimed a change of {signed(test.claimed)} where measurements show "
            f"{signed(test.true)}, outside the interval. Trust the saving less than its interval says."
        )


def estimated_sentence(share: float) -> str:
    """Says what share of the footprint shown is estimated."""
    if not share:
        return "All of the footprint shown comes from your own figures, which count as exact."
    return f"{terms.share(share).capitalize()} of the footprint shown is estimated, not measured."


def results_table(summary: Summary) -> pd.DataFrame:
    """The results as text, without the columns that no row fills. A study's table starts with the catalog."""
    if isinstance(summary, RunSummary):
        rows = [_table_row(row, summary, summary.k) for row in summary.results]
    else:
        lengths = {run.k for run in summary.catalogs.values()}
        k = min(lengths) if len(lengths) == 1 else "k"
        rows = [{"Catalog": row.catalog} | _table_row(row, summary.catalogs[row.catalog], k) for row in summary.results]
    table = pd.DataFrame(rows).fillna("")
    return table.loc[:, (table != "").any()]


def _table_row(row: ResultRow, run: Findings, k: int | str) -> dict[str, str]:
    def change(measure: str) -> str:
        return "" if row.method == BASELINE else terms.change(row, measure)

    cells = {"Backbone": row.backbone, "Method": row.method, "Setting": terms.exact(row.setting)}
    if run.counted_on == "purchases":
        cells[f"{'CO2e' if run.objective == KG else run.objective} per purchase (95%)"] = change(run.saving_measure)
    if run.money:
        cells[f"{changes.revenue_name(run).capitalize()} (95%)"] = change(REVENUE)
    cells |= {f"NDCG@{k}": number(row.level("ndcg")), f"Hit@{k}": number(row.level("hit"))}
    cells["NDCG change (95%)"] = change("ndcg")
    for measure, better in terms.directions(run).items():
        name = "CO2e" if measure == KG else measure
        level = "CO2e per item" if measure == KG else f"{name} ({better} is better)"
        cells |= {level: terms.amount(row.level(measure), measure), f"{name} shown (95%)": change(measure)}
    return cells | {"Target": "" if row.goal_met else "missed"}
