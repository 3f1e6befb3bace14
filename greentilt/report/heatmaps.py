"""The saving on test of every backbone, by method or by catalog."""

from collections.abc import Mapping

from greentilt.report import terms
from greentilt.report.changes import leading
from greentilt.report.plots import INK, Figure, Trace, figure, label, named_axis, rounded, titled
from greentilt.store.row_names import BASELINE
from greentilt.store.summary import Findings, ResultRow, RunSummary, StudySummary

MOST_CATALOGS = 40
LINE_HEIGHT, CELL_WIDTH, LETTER_WIDTH = 16, 104, 8
COLOURS = [[0, "#63bd8e"], [0.5, "#f4f6f5"], [1, "#e59a8c"]]

Cells = Mapping[tuple[str, str], tuple[ResultRow, Findings]]  # by row and column: a result, and its run


def by_method(run: RunSummary) -> Figure | None:
    """A row for each method. None where it would hold a single cell."""
    names = terms.Names(run)
    methods = set(names.shown(row.method for row in run.results)) - {BASELINE}
    cells = {(row.method, row.backbone): (row, run) for row in run.results if row.method in methods}
    return _heat_map(names, cells, of_methods=True) if len(cells) > 1 else None


def by_catalog(study: StudySummary) -> dict[str, Figure]:
    """A row for each catalog. The first view has each backbone's preferred method, and the others one method each."""
    runs = dict(list(study.catalogs.items())[:MOST_CATALOGS])
    names = terms.Names(*runs.values())
    rows = [row for row in study.results if row.catalog in runs and row.method != BASELINE]
    views = {"Best method": [row for row in rows if row.method == runs[row.catalog].preferred.get(row.backbone)]}
    for method in names.shown(row.method for row in rows):
        views[names.words(method).label] = [row for row in rows if row.method == method]
    cells = {view: {(row.catalog, row.backbone): (row, runs[row.catalog]) for row in views[view]} for view in views}
    return {view: _heat_map(names, each) for view, each in cells.items() if each}


def _heat_map(names: terms.Names, cells: Cells, of_methods: bool = False) -> Figure:
    rows, columns = dict.fromkeys(row for row, _ in cells), dict.fromkeys(column for _, column in cells)
    names_methods = not of_methods and len({row.method for row, _ in cells.values()}) > 1
    changes, texts = {}, {}
    for key, (result, run) in cells.items():
        changes[key] = result.change(run.saving_measure)
        star = " ★" if (result.backbone, result.method) == (run.decision.backbone, run.decision.method) else ""
        method = f"<br>{label(names.words(result.method).label)}" if names_methods else ""
        others = [f"{name} {terms.signed(result.change(each))}" for each, name in list(leading(run).items())[1:]]
        texts[key] = f"<b>{terms.signed(changes[key])}</b>{star}<br>{'<br>'.join(others)}{method}"
    reach = max(abs(change or 0) for change in changes.values()) or 1
    trace: Trace = {"type": "heatmap", "z": [rounded(changes.get((row, column)) for column in columns) for row in rows]}
    trace |= {"text": [[texts.get((row, column), "") for column in columns] for row in rows], "texttemplate": "%{text}"}
    trace |= {"textfont": {"size": 12, "color": INK}, "hoverinfo": "skip", "xgap": 3, "ygap": 3}
    trace |= {"zmin": -reach, "zmax": reach, "colorscale": COLOURS, "showscale": False}
    measures = {leading(run)[run.saving_measure] for _, run in cells.values()}
    title = f"Change in {label(measures.pop() if len(measures) == 1 else 'objective', 60)} on test, by backbone"
    x = named_axis(map(names.backbone, columns), side="top", tickangle=0) | titled(title)
    row_names = [names.words(row).label for row in rows] if of_methods else list(rows)
    y = named_axis(row_names, autorange="reversed")
    height = 110 + LINE_HEIGHT * (2 + max(text.count("<br>") for text in texts.values())) * len(rows)
    longest_word = max(len(word) for name in row_names for word in label(name).split(" "))
    size = {"height": height, "least_width": LETTER_WIDTH * longest_word + CELL_WIDTH * max(len(columns), 2)}
    return figure([trace], x, y, **size, margin={"l": 60, "r": 20, "t": 90, "b": 10})
