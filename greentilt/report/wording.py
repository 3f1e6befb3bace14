"""A summary in words, for the report and the terminal alike."""

from collections.abc import Iterator

import pandas as pd

from greentilt.data.footprints import MEDIAN
from greentilt.data.indicators import COMBINED_SCORE, KG
from greentilt.data.tables.read import IN_BOTH_SPLITS
from greentilt.evaluation.decision import Row
from greentilt.report import terms
from greentilt.report.terms import GRACE, METHODS, accuracy, backbone_name, counted, percent, row_of, signed
from greentilt.store.row_names import BASELINE, CONTROL, POPULAR
from greentilt.store.summary import Summary, change_column

FEW_HITS = 200  # below this, NDCG's change is known to several percent at best
MOST_NAMED = 4  # indicators in one sentence


def decision_sentence(summary: Summary) -> str:
    row, k = summary["decision"], summary["k"]
    name = backbone_name(row["backbone"])
    if row["method"] == BASELINE:
        return f"The lists come from {name}, which reaches an NDCG@{k} of {accuracy(row['ndcg'])} on test."
    if not row["setting"]:
        return f"Keep the ranking of {name}: {_why_kept(summary)}."
    sentences = [f"{_action(summary)}: on test, {_saving(summary)}, and NDCG@{k} {_moves(row['ndcg_change'])}."]
    if not row["goal_met"]:
        sentences.append(f"No setting reached the {percent(summary['target'])} target; this is the greenest.")
    if row["method"] == GRACE and (control := row_of(summary, row["backbone"], CONTROL)):
        objective = summary["objective"]
        sentences.append(
            f"In the control, the same fine-tune without the green loss, the {terms.measure_name(objective)} "
            f"{_moves(control[change_column(objective)])} and NDCG@{k} {_moves(control['ndcg_change'])}."
        )
    return " ".join(sentences)


def _action(summary: Summary) -> str:
    row = summary["decision"]
    name, method = backbone_name(row["backbone"]), METHODS[row["method"]]
    if row["method"] == GRACE:
        return f"Fine-tune {name} with GRACE for {counted(int(row['setting']), 'step', 'steps')}"
    how = method.at.format(terms.exact(row["setting"]))
    if method.setting == "price":
        how = f"the {method.name} at {how} per {terms.price_unit(summary)}"
    elif row["method"] != "linear":
        how = f"{method.name} at {how}"
    return f"Re-rank {name} with {how}{', like for like' if summary['config']['rerank'].get('like_for_like') else ''}"


def _saving(summary: Summary) -> str:
    row, objective = summary["decision"], summary["objective"]
    text = f"the {terms.measure_name(objective)} of the top {summary['k']} {_moves(row[change_column(objective)])}"
    if objective != COMBINED_SCORE:
        return text
    each = [f"{terms.measure_name(name)} {signed(row[change_column(name)])}" for name in summary["indicators"]]
    return f"{text} ({', '.join(each[:MOST_NAMED] + ['...'] * (len(each) > MOST_NAMED))})"


def _why_kept(summary: Summary) -> str:
    finetuned = summary["decision"]["method"] == GRACE
    tried = "no GRACE checkpoint" if finetuned else "no setting"
    gain = "save carbon" if summary["objective"] == KG else f"lower the {summary['objective']}"
    if summary["target"] is None:
        goal = f" within the {percent(summary['budget'])} NDCG budget"
    else:
        goal = f", let alone reach the {percent(summary['target'])} target"
    return f"{tried} was shown on validation to {gain}{goal}{', so the original model is kept' * finetuned}"


def _moves(change: float | None) -> str:
    if change is None:
        return "has no measurable change"
    if abs(change) < 0.0005:
        return "stays the same"
    return f"{'falls' if change < 0 else 'rises'} by {abs(change):.1%}"


def study_sentence(summary: Summary) -> str:
    """Each catalog's own decision is in the summary, and in the table."""
    runs = summary["catalogs"].values()
    changed = [run for run in runs if run["decision"]["setting"]]
    if not changed:
        return f"Keep the ranking in {'the one catalog' if len(runs) == 1 else f'all {len(runs):,} catalogs'}."
    savings = [run["decision"][change_column(run["objective"])] for run in changed]
    losses = [run["decision"]["ndcg_change"] for run in changed]
    return (
        f"Change the ranking in {len(changed):,} of {counted(len(runs), 'catalog', 'catalogs')}: on test, "
        f"the {terms.objective_name(changed)} of the lists {_spread(savings)}, and accuracy {_spread(losses)}."
    )


def _spread(changes: list[float | None]) -> str:
    known = [change for change in changes if change is not None]
    least, most = min(known, default=None), max(known, default=None)
    if least is None or most is None or signed(least) == signed(most):
        return _moves(least)
    if most < 0:
        return f"falls by between {-most:.1%} and {-least:.1%}"
    return f"changes by between {signed(least)} and {signed(most)}"


def cautions(summary: Summary) -> list[str]:
    """What a reader must know before quoting the decision."""
    return [*_of_backbones(summary), *_of_the_choice(summary), *_of_the_data(summary), *_of_footprints(summary)]


def _of_backbones(summary: Summary) -> Iterator[str]:
    popular = row_of(summary, POPULAR, BASELINE)
    if popular is None:
        yield "There is no popularity baseline, because a sweep of your own scores sees no interaction log."
    for other in summary["results"]:
        if popular and other["method"] == BASELINE and other is not popular and other["ndcg"] <= popular["ndcg"]:
            yield (
                f"{backbone_name(other['backbone'])} does not beat popularity on test "
                f"(NDCG {other['ndcg']:.4f} against {popular['ndcg']:.4f}), so its accuracy is a weak yardstick."
            )
    if imported := summary["imported"]:
        yield (
            f"{backbone_name(imported['backbone'])} was imported: if its training saw the events held out here, its "
            "accuracy is overstated. It has never met {users:,} users, who get popular items, and {items:,} items, "
            "which its own lists never hold.".format(**imported["unknown"])
        )


def _of_the_choice(summary: Summary) -> Iterator[str]:
    row, target = summary["decision"], summary["target"]
    if row["method"] == BASELINE:
        return
    change = row[change_column(summary["objective"])]
    if target is None and (row["ndcg_change"] or 0) < -summary["budget"]:
        yield (
            f"The budget held on validation but not on test, where NDCG changed by {signed(row['ndcg_change'])}. "
            "A larger choice.margin makes that rarer."
        )
    if target is not None and row["goal_met"] and (change or 0) > -target:
        yield f"The {percent(target)} target was met on validation but not on test ({signed(change)})."
    if row["hits"] < FEW_HITS:
        yield (
            f"Only {counted(row['hits'], 'test list holds', 'test lists hold')} a held-out item. "
            f"So few say little about accuracy{', and make the choice cautious' * (target is None)}."
        )
    directions = terms.directions(summary).items()
    if worse := [terms.measure_name(name) for name, better in directions if terms.is_worse(row, name, better)]:
        yield f"Worse than in the untouched lists: {', '.join(worse)}."
    grace = row_of(summary, row["backbone"], GRACE)
    if grace and not grace["setting"] and row["method"] != GRACE:
        yield "No GRACE checkpoint was greener within the goal on validation, so its row is the original model."


def _of_the_data(summary: Summary) -> Iterator[str]:
    data = summary["data"]
    if twice := data["tables"].get("heldout", {}).get(IN_BOTH_SPLITS):
        yield f"{twice:,} test events are in validation too, so the test is not independent of the choice."
    if data["ordered_by_time"] is False:
        yield "The interactions have no timestamp, so the file's order was taken as the order of events."
    if data["items_not_in_catalog"]:
        yield f"{data['items_not_in_catalog']:,} of {data['items']:,} items are missing from the items table."
    for name, unknown in data["unknown_values"].items():
        yield f"{counted(unknown, 'item has', 'items have')} no {name}; a typical value stands in."


def _of_footprints(summary: Summary) -> Iterator[str]:
    footprints, test = summary["footprints"], summary["back_test"]
    if footprints is None:
        return
    if footprints["estimated_share"]:
        yield estimated_sentence(footprints["estimated_share"])
    if unknown := footprints["sources"].get(MEDIAN, 0) + summary["data"]["items_not_in_catalog"]:
        yield f"{counted(unknown, 'item has', 'items have')} no footprint; the catalog's median stands in."
    if footprints["sources"].keys() & {"neighbours", "zero-shot", "few-shot"}:
        yield (
            "This estimator's errors are large on goods unlike its reference, and re-ranking counts errors as "
            "savings: the true saving is likely smaller. The calibrated estimator allows for that."
        )
    if test and test["true"] is not None and not test["low"] <= test["true"] <= test["high"]:
        yield (
            f"In the back-test, estimates claimed a change of {signed(test['claimed'])} where measurements show "
            f"{signed(test['true'])}, outside the interval. Trust the saving less than its interval says."
        )


def estimated_sentence(part: float) -> str:
    if not part:
        return "All of the footprint shown comes from your own figures, which count as exact."
    return f"{terms.share(part).capitalize()} of the footprint shown is estimated, not measured."


def results_table(summary: Summary) -> pd.DataFrame:
    """Text, without the columns that no row fills. A study's has each row's catalog first."""
    runs = summary.get("catalogs", {None: summary})
    lengths = {run["k"] for run in runs.values()}
    k = min(lengths) if len(lengths) == 1 else "k"
    table = pd.DataFrame([_table_row(row, runs[row.get("catalog")], k) for row in summary["results"]]).fillna("")
    return table.loc[:, (table != "").any()]


def _table_row(row: Row, run: Summary, k: int | str) -> dict[str, str]:
    def change(column: str) -> str:
        return "" if row["method"] == BASELINE else terms.change(row, column)

    cells = {
        "Catalog": row.get("catalog", ""),
        "Backbone": row["backbone"],
        "Method": row["method"],
        "Setting": terms.exact(row["setting"]),
        f"NDCG@{k}": accuracy(row["ndcg"]),
        f"Hit@{k}": accuracy(row["hit"]),
        "NDCG change (95%)": change("ndcg_change"),
    }
    for measure, better in terms.directions(run).items():
        name = "CO2e" if measure == KG else measure
        level = "CO2e per item" if measure == KG else f"{name} ({better} is better)"
        cells |= {level: terms.amount(row[measure], measure), f"{name} change (95%)": change(change_column(measure))}
    return cells | {"Target": "" if row["goal_met"] else "missed"}
