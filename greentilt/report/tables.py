"""The report's smaller tables, as text."""

from collections.abc import Iterator

import pandas as pd

from greentilt.data.footprints import MEDIAN, OWN
from greentilt.report import terms
from greentilt.report.terms import change, signed
from greentilt.store.row_names import OWN_SCORES
from greentilt.store.summary import Summary, change_column

SOURCES = {OWN: "your own figure", MEDIAN: "unknown, so the catalog's median"}


def side_effects(run: Summary) -> pd.DataFrame:
    effects = run["side_effects"]
    rows = [
        ("Share of the catalog that is shown to anyone", *map("{:.1%}".format, effects["coverage"])),
        ("Concentration on few items (Gini: 0 is even, 1 is a single item)", *map("{:.3f}".format, effects["gini"])),
    ]
    if effects["mean_price"]:
        rows.append(("Mean price of an item shown", *map("{:,.2f}".format, effects["mean_price"])))
    return pd.DataFrame(rows, columns=["Measure", "Before", "After"])


def user_groups(run: Summary) -> pd.DataFrame:
    objective = run["objective"]
    return pd.DataFrame(
        {
            "Users": f"{row['group'].capitalize()}: {row['fewest_events']:,} to {row['most_events']:,} events",
            "Number": f"{row['users']:,}",
            "Hits": f"{row['hits']:,}",
            f"Change in {terms.measure_name(objective)} (95%)": change(row, change_column(objective)),
            "Change in accuracy (95%)": change(row, "ndcg_change"),
        }
        for row in run["user_groups"]
    )


def sources(run: Summary) -> pd.DataFrame:
    counts = run["footprints"]["sources"]
    return pd.DataFrame(
        {
            "Source": SOURCES.get(source, f"estimated: {source}"),
            "Items": f"{count:,}",
            "Share of the items": terms.share(count / sum(counts.values())),
        }
        for source, count in sorted(counts.items(), key=lambda pair: -pair[1])
    )


def counts(run: Summary) -> pd.DataFrame:
    rows = [(name, f"{count:,}" if isinstance(count, int) else count) for name, count in _counts(run)]
    return pd.DataFrame(rows, columns=["What", "Count"])


def _counts(run: Summary) -> Iterator[tuple[str, int | str]]:
    data = run["data"]
    for table, causes in data["tables"].items():
        yield from ((f"{table.capitalize()} table: {cause}", count) for cause, count in causes.items())
    yield from ((f"Events dropped: {cause}", count) for cause, count in data["dropped"].items())
    yield from (("Users", data["users"]), ("Items", data["items"]))
    yield "Items missing from the items table", data["items_not_in_catalog"]
    yield from ((f"Items without {name} (counted as typical)", count) for name, count in data["unknown_values"].items())
    yield from ((f"{part.capitalize()} events", count) for part, count in data["events"].items())
    if run["decision"]["backbone"] == OWN_SCORES:
        yield "Held-out users without candidates (left out)", terms.share(data["without_history"])
    else:
        yield "Test users without history (given popular items)", terms.share(data["without_history"])
    yield "Lists written", run["lists"]["users"]
    yield "Lists that fell back on popular items", run["lists"]["fallback_users"]
    if run["imported"]:
        unknown = run["imported"]["unknown"]
        yield from ((f"{kind.capitalize()} unknown to the imported model", count) for kind, count in unknown.items())
    if run["footprints"]:
        fallbacks = run["footprints"]["llm_fallbacks"]
        yield from ((f"LLM replies not used: {cause}", count) for cause, count in fallbacks.items())


def decisions(study: Summary) -> pd.DataFrame:
    """Of each catalog, with what it rests on."""
    rows, measure = [], terms.objective_name(study["catalogs"].values())
    for name, run in study["catalogs"].items():
        row, test, objective = run["decision"], run["back_test"], run["objective"]
        how = terms.method_name(row["method"]) if row["setting"] else "kept as it is"
        cells = {
            "Catalog": name,
            "Decision": f"{terms.backbone_name(row['backbone'])}, {how}{'' if row['goal_met'] else ' (target missed)'}",
            f"Change in {measure} (95%)": change(row, change_column(objective)),
            "Change in accuracy (95%)": change(row, "ndcg_change"),
            "Users": f"{row['users']:,}",
            "Hits": f"{row['hits']:,}",
        }
        if run["estimated_share"] is not None:
            cells["Estimated"] = terms.share(run["estimated_share"])
        if test and test["true"] is not None:
            cells["Back-test: claimed, true"] = f"{signed(test['claimed'])}, {signed(test['true'])}"
        rows.append(cells)
    return pd.DataFrame(rows).fillna("")
