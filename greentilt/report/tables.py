"""The report's smaller tables, as text."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from greentilt.data.footprints import CATEGORY_CORRECTION, OWN, STAND_INS
from greentilt.evaluation.budgets import missed_budgets
from greentilt.report import changes, commands, terms
from greentilt.report.terms import change, signed
from greentilt.store.privacy import without_ids
from greentilt.store.row_names import OWN_SCORES
from greentilt.store.summary import Figures, Findings, FootprintFacts, RunSummary, SideEffects, StudySummary

SOURCES = {
    OWN: "your own figure",
    CATEGORY_CORRECTION: "your figure for its category",
    **{name: f"unknown, so the {name}" for name in STAND_INS},
}


def side_effects(effects: SideEffects) -> pd.DataFrame:
    """Coverage, concentration and the mean price, before and after."""
    rows = [
        ("Share of the catalog that is shown to anyone", *map("{:.1%}".format, effects.coverage)),
        ("Concentration on few items (Gini: 0 is even, 1 is a single item)", *map("{:.3f}".format, effects.gini)),
    ]
    if effects.mean_price:
        rows.append(("Mean price of an item shown", *map("{:,.2f}".format, effects.mean_price)))
    return pd.DataFrame(rows, columns=["Measure", "Before", "After"])


def user_groups(run: RunSummary) -> pd.DataFrame:
    """The decision's changes among light and heavy users."""
    return pd.DataFrame(
        {"Users": f"{row.group.capitalize()}: {row.fewest_events:,} to {row.most_events:,} events"}
        | {"Number": f"{row.users:,}", "Hits": f"{row.hits:,}"}
        | _changes(run, row)
        for row in run.user_groups
    )


def _changes(run: Findings, row: Figures, without_interval: str | None = None) -> dict[str, str]:
    cells = {}
    for measure, name in changes.leading(run).items():
        if measure == without_interval:
            cells[changes.capital(name)] = signed(row.change(measure))
        else:
            cells[f"{changes.capital(name)} (95%)"] = change(row, measure)
    return cells


class BudgetLine(NamedTuple):
    """A row of the table of budgets."""

    budget: str
    setting: str
    changes: dict[str, str]
    note: str
    command: str
    is_chosen: bool


def budgets(run: RunSummary, folder: str) -> list[BudgetLine]:
    """What validation takes under each budget, its result on test, and how to make those lists."""
    # Of what is shown, only the decision's interval includes the footprints' uncertainty.
    lines, without_interval = [], run.saving_measure if run.counted_on == "shown" else None
    for row in run.budgets:
        budget, is_chosen = terms.percent(row.budget), run.target is None and row.budget == run.budget
        command, _ = commands.lists_at(run, row, folder, budget.replace("%", "pct"))
        names = changes.leading(run)
        notes = ["this run's budget"] * is_chosen + ["the lists stay as they are"] * (not row.setting)
        notes += [
            f"{names.get(each, each)} over budget on test"
            for each in missed_budgets(row, row.budget, row.revenue_budget)
        ]
        figures = _changes(run, run.decision if row.setting == run.decision.setting else row, without_interval)
        lines.append(BudgetLine(budget, terms.exact(row.setting), figures, "; ".join(notes), command, is_chosen))
    return lines


def sources(footprints: FootprintFacts) -> pd.DataFrame:
    """The items by the source of their footprint, the most common first."""
    total = sum(footprints.sources.values())
    counts = sorted(footprints.sources.items(), key=lambda pair: -pair[1])
    rows = [(SOURCES.get(name, f"estimated: {name}"), f"{n:,}", terms.share(n / total)) for name, n in counts]
    return pd.DataFrame(rows, columns=["Source", "Items", "Share of the items"])


def counts(run: RunSummary) -> pd.DataFrame:
    """All that the run counted, dropped or did not know."""
    rows = [(without_ids(name), f"{count:,}" if isinstance(count, int) else count) for name, count in _counts(run)]
    return pd.DataFrame(rows, columns=["What", "Count"])


def _counts(run: RunSummary) -> Iterator[tuple[str, int | str]]:
    data = run.data
    for table, causes in data.tables.items():
        yield from ((f"{table.capitalize()} table: {cause}", count) for cause, count in causes.items())
    yield from ((f"Events dropped: {cause}", count) for cause, count in data.dropped.items())
    yield from (("Users", data.users), ("Items", data.items))
    yield "Items missing from the items table", data.items_not_in_catalog
    yield from ((f"Items without {name} (counted as a mean)", count) for name, count in data.unknown_values.items())
    yield from ((f"{part.capitalize()} events", count) for part, count in data.events.items())
    if run.decision.backbone == OWN_SCORES:
        yield "Held-out users without candidates (left out)", terms.share(data.without_history)
    else:
        yield "Test users without history (given popular items)", terms.share(data.without_history)
    yield "Lists written", run.lists.users
    if data.guest_baskets:
        yield "Guests' orders, used as anonymous baskets", data.guest_baskets
    yield "Lists that fell back on popular items", run.lists.fallback_users
    if run.imported:
        yield "Users unknown to the imported model", run.imported.unknown.users
        yield "Items unknown to the imported model", run.imported.unknown.items
    if run.footprints:
        yield from ((f"LLM replies not used: {cause}", count) for cause, count in run.footprints.llm_fallbacks.items())


def decisions(study: StudySummary) -> pd.DataFrame:
    """Each catalog's decision, with what it rests on."""
    rows = []
    for catalog, run in study.catalogs.items():
        row, names = run.decision, terms.Names(run)
        how = names.words(row.method).label if row.setting else "kept as it is"
        decision = f"{names.backbone(row.backbone)}, {how}{'' if row.goal_met else ' (target missed)'}"
        decision += " (budget missed)" if changes.missed(run, row) else ""
        cells = {"Catalog": catalog, "Decision": decision} | _changes(run, row)
        cells[f"{changes.capital(changes.objective_name(run))} shown (95%)"] = change(row, run.objective)
        cells |= {"Users": f"{row.users:,}", "Hits": f"{row.hits:,}"}
        if run.estimated_share is not None:
            cells["Estimated"] = terms.share(run.estimated_share)
        if run.back_test and run.back_test.true is not None:
            cells["Back-test: claimed, true"] = f"{signed(run.back_test.claimed)}, {signed(run.back_test.true)}"
        rows.append(cells)
    columns = dict.fromkeys(name for cells in sorted(rows, key=len, reverse=True) for name in cells)
    return pd.DataFrame(rows, columns=list(columns)).fillna("")
