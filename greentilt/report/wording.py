"""A summary in words, for the report and the terminal alike."""

from typing import Any

import pandas as pd

from greentilt_core.tables.read import IN_BOTH_SPLITS
from jobs.results import OWN_SCORES, POPULAR
from jobs.summary import Summary
from pcf.catalog import MEDIAN
from pcf.footprints import format_kg

NAMES = {
    **{name.lower(): name for name in ("BPR", "NeuMF", "LightGCN", "SASRec", "FDSA", "FEARec", "GRAPE")},
    POPULAR: "popularity",
    OWN_SCORES: "your scores",
}
FEW_HITS = 200  # below this, NDCG's change is known to several percent at best

Row = dict[str, Any]


def backbone_name(name: str) -> str:
    return NAMES.get(name, name)


def signed(change: float | None) -> str:
    return "n/a" if change is None else f"{round(change, 3) + 0:+.1%}"


def interval(row: Row, measure: str) -> str:
    low, high = row[f"{measure}_low"], row[f"{measure}_high"]
    return "n/a" if low is None else f"{signed(low)} to {signed(high)}"


def untouched(summary: Summary, backbone: str) -> Row | None:
    return next((r for r in summary["results"] if r["backbone"] == backbone and r["method"] == "none"), None)


def decision_sentence(summary: Summary) -> str:
    row, k = summary["decision"], summary["k"]
    name = backbone_name(row["backbone"])
    if row["method"] == "none":
        return f"The lists come from {name}, which reaches an NDCG@{k} of {row['ndcg']:.4f} on test."
    if not row["setting"]:
        return (
            f"Keep the ranking of {name}: no lambda was shown on validation to save carbon "
            f"within the {summary['budget'] * 100:g}% NDCG budget."
        )
    return (
        f"Re-rank {name} with lambda = {row['setting']:.12g}: on test, the footprint of the top {k} "
        f"{_moves(row['kg_change'])}, and NDCG@{k} {_moves(row['ndcg_change'])}."
    )


def _moves(change: float | None) -> str:
    if change is None:
        return "has no measurable change"
    if abs(change) < 0.0005:
        return "stays the same"
    return f"{'falls' if change < 0 else 'rises'} by {abs(change):.1%}"


def cautions(summary: Summary) -> list[str]:
    """What a reader must know before quoting the decision."""
    row, data, notes = summary["decision"], summary["data"], []
    popular = untouched(summary, POPULAR)
    if popular is None:
        notes.append("There is no popularity baseline, because a sweep of your own scores sees no interaction log.")
    for other in summary["results"]:
        if popular and other["method"] == "none" and other is not popular and other["ndcg"] <= popular["ndcg"]:
            notes.append(
                f"{backbone_name(other['backbone'])} does not beat popularity on test "
                f"(NDCG {other['ndcg']:.4f} against {popular['ndcg']:.4f}), so its accuracy is a weak yardstick."
            )
    if row["method"] != "none":
        if (row["ndcg_change"] or 0) < -summary["budget"]:
            notes.append(
                f"The budget held on validation but not on test, where NDCG changed by {signed(row['ndcg_change'])}. "
                "A larger choice.margin makes that rarer."
            )
        if row["hits"] < FEW_HITS:
            notes.append(
                f"Only {row['hits']:,} test lists hold a held-out item. So few say little about accuracy, "
                "and make the choice cautious."
            )
    if imported := summary["imported"]:
        notes.append(
            f"{backbone_name(imported['backbone'])} was imported: if its training saw the events held out here, its "
            "accuracy is overstated. It has never met {users:,} users, who get popular items, and {items:,} items, "
            "which it never recommends.".format(**imported["unknown"])
        )
    if twice := data["tables"].get("heldout", {}).get(IN_BOTH_SPLITS):
        notes.append(f"{twice:,} test events are in validation too, so the test is not independent of the choice.")
    if data["ordered_by_time"] is False:
        notes.append("The interactions have no timestamp, so the file's order was taken as the order of events.")
    if data["items_not_in_catalog"]:
        notes.append(f"{data['items_not_in_catalog']:,} of {data['items']:,} items are missing from the items table.")
    return notes + _footprint_cautions(summary)


def _footprint_cautions(summary: Summary) -> list[str]:
    footprints = summary["footprints"]
    if footprints is None:
        return []
    notes = []
    if footprints["estimated_share"]:
        notes.append(f"{footprints['estimated_share']:.0%} of the footprint shown is estimated, not measured.")
    if unknown := footprints["sources"].get(MEDIAN, 0) + summary["data"]["items_not_in_catalog"]:
        notes.append(f"{unknown:,} items have no footprint and count as the catalog's median.")
    if footprints["sources"].keys() & {"neighbours", "zero-shot", "few-shot"}:
        notes.append(
            "This estimator's errors are large on goods unlike its reference, and re-ranking counts errors as "
            "savings: the true saving is likely smaller. The calibrated estimator allows for that."
        )
    return notes


def results_table(summary: Summary) -> pd.DataFrame:
    k = summary["k"]
    rows = [
        {
            "Backbone": row["backbone"],
            "Method": row["method"],
            "Lambda": "" if row["setting"] is None else f"{row['setting']:.12g}",
            f"NDCG@{k}": f"{row['ndcg']:.4f}",
            f"Hit@{k}": f"{row['hit']:.4f}",
            "CO2e per item": "n/a" if row["kg_co2e"] is None else format_kg(row["kg_co2e"]),
            "NDCG change (95%)": _change(row, "ndcg_change"),
            "CO2e change (95%)": _change(row, "kg_change"),
        }
        for row in summary["results"]
    ]
    table = pd.DataFrame(rows)
    return table.loc[:, (table != "").any()]


def _change(row: Row, measure: str) -> str:
    return "" if row["method"] == "none" else f"{signed(row[measure])} ({interval(row, measure)})"


def study_sentence(summary: Summary) -> str:
    return " ".join(f"{name}: {each['sentence']}" for name, each in summary["catalogs"].items())
