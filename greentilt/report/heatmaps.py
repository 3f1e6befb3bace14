"""The saving on test of every backbone, by method or by catalog."""

from collections.abc import Mapping

from greentilt.evaluation.decision import Row
from greentilt.report import terms
from greentilt.report.curves import methods_shown
from greentilt.report.plots import INK, Figure, figure, label, named_axis, rounded, titled
from greentilt.store.row_names import BASELINE
from greentilt.store.summary import Summary, change_column

MOST_CATALOGS = 40
LINE_HEIGHT = 16

Cells = Mapping[tuple[str, str], tuple[Row, Summary]]  # by row and column: a result, and the run that it is of


def by_method(run: Summary) -> Figure | None:
    """None where it would hold a single cell."""
    methods = set(methods_shown(row["method"] for row in run["results"])) - {BASELINE}
    rows = [row for row in run["results"] if row["method"] in methods]
    cells = {(row["method"], row["backbone"]): (row, run) for row in rows}
    return _heat_map(cells, of_methods=True) if len(cells) > 1 else None


def by_catalog(study: Summary) -> dict[str, Figure]:
    """Each backbone with the method that validation preferred, then with each method."""
    runs = dict(list(study["catalogs"].items())[:MOST_CATALOGS])
    rows = [row for row in study["results"] if row["catalog"] in runs and row["method"] != BASELINE]
    views = {
        "Best method": [row for row in rows if row["method"] == runs[row["catalog"]]["preferred"][row["backbone"]]]
    }
    for method in methods_shown(row["method"] for row in rows):
        views[terms.method_name(method)] = [row for row in rows if row["method"] == method]
    return {
        name: _heat_map({(row["catalog"], row["backbone"]): (row, runs[row["catalog"]]) for row in shown})
        for name, shown in views.items()
        if shown
    }


def _heat_map(cells: Cells, of_methods: bool = False) -> Figure:
    rows, columns = (list(dict.fromkeys(key[side] for key in cells)) for side in (0, 1))
    changes = {key: row[change_column(run["objective"])] for key, (row, run) in cells.items()}
    mixed = not of_methods and len({row["method"] for row, _ in cells.values()}) > 1
    texts = {
        key: f"<b>{terms.signed(changes[key])}</b>{' ★' * _is_decision(row, run)}<br>"
        f"NDCG {terms.signed(row['ndcg_change'])}" + f"<br>{label(terms.method_name(row['method']))}" * mixed
        for key, (row, run) in cells.items()
    }
    reach = max(abs(change or 0) for change in changes.values()) or 1
    measure = terms.objective_name(run for _, run in cells.values())
    trace = {
        "type": "heatmap",
        "z": [rounded(changes.get((row, column)) for column in columns) for row in rows],
        "text": [[texts.get((row, column), "") for column in columns] for row in rows],
        **{
            "texttemplate": "%{text}",
            "textfont": {"size": 12, "color": INK},
            "hoverinfo": "skip",
            "xgap": 3,
            "ygap": 3,
        },
        **{"zmin": -reach, "zmax": reach, "colorscale": [[0, "#63bd8e"], [0.5, "#f4f6f5"], [1, "#e59a8c"]]},
        "showscale": False,
    }
    return figure(
        [trace],
        named_axis(map(terms.backbone_name, columns), side="top")
        | titled(f"Change in {label(measure)} on test, by backbone"),
        named_axis(map(terms.method_name, rows) if of_methods else rows, autorange="reversed"),
        height=90 + LINE_HEIGHT * (3 + mixed) * len(rows),
        margin={"l": 60, "r": 20, "t": 70, "b": 10},
    )


def _is_decision(row: Row, run: Summary) -> bool:
    return all(row[key] == run["decision"][key] for key in ("backbone", "method"))
