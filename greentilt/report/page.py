"""Fills the HTML templates."""

from collections.abc import Mapping
from typing import Any

import jinja2
import pandas as pd
import yaml
from plotly.offline import get_plotlyjs

from greentilt.data.footprints import format_kg
from greentilt.report import example, frontiers, heatmaps, opening, papers, savings, sensitivity, tables, terms, wording
from greentilt.report import trials as tuning
from greentilt.report.curves import curves_of
from greentilt.report.plots import Figure
from greentilt.store.row_names import BASELINE
from greentilt.store.summary import RunSummary, StudySummary, Summary

# With the bounds in the templates, these keep a page under 10 MB, of which plotly.js takes 4.8.
TEST_POINTS, VALIDATION_POINTS = 16_000, 8_000
MOST_CATALOGS_DRAWN = 20

Views = dict[str, Figure]  # the figures that share one place, by the name that a reader picks them by


def fill(template: str, figures: dict[str, Views], **values: Any) -> str:
    """A page from a template and its values, with users' text escaped. `figures` is by the id of each place."""
    figures = {place: views for place, views in figures.items() if views}
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("greentilt.report"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.filters |= {"kg": format_kg, "grouped": "{:,}".format, "share": terms.share, "clip": terms.clipped}
    environment.globals |= {"figures": figures, "terms": terms}
    views = {name: list(each.values()) for name, each in figures.items()}
    return environment.get_template(template).render(views=views, plotly=get_plotlyjs(), **values)


def single_views(figures: Mapping[str, Figure | None]) -> dict[str, Views]:
    """Each figure that exists, as the only view of its place."""
    return {place: {"": figure} for place, figure in figures.items() if figure}


def render(summary: Summary, points: pd.DataFrame, trials: pd.DataFrame | None) -> str:
    """The report, as one HTML page that needs no network.

    Args:
        summary: Of a run or a study, with its wording.
        points: Its `points.parquet`. A study's has a `catalog` column.
        trials: Its `trials.parquet`, or None unless the run comes from `tune`.
    """
    return _study(summary, points) if isinstance(summary, StudySummary) else _run(summary, points, trials)


def _run(run: RunSummary, points: pd.DataFrame, trials: pd.DataFrame | None) -> str:
    figures: dict[str, Views] = {}
    if run.decision.method != BASELINE:
        test = curves_of(run, points, "test", TEST_POINTS)
        figures["close-up"] = frontiers.close_ups(run, test)
        figures["sensitivity"] = sensitivity.views(run, curves_of(run, points, "validation", VALIDATION_POINTS))
        figures |= single_views({"frontier": frontiers.overview(run, test), "heat-map": heatmaps.by_method(run)})
        figures |= single_views({"split": savings.split(run), "back-test": savings.back_test(run)})
    trials_table = None
    if run.tuning and trials is not None:
        figures |= single_views(tuning.figures(run, run.tuning, trials))
        trials_table = tuning.table(run, run.tuning, trials)
    return fill(
        "run.html",
        figures,
        run=run,
        names=terms.Names(run),
        paper_tables=papers.tables(run),
        opening=opening,
        tables=tables,
        slider=example.slider(run),
        results_table=wording.results_table(run),
        trials_table=trials_table,
        settings_yaml=yaml.safe_dump(run.config.tree, sort_keys=False, allow_unicode=True),
    )


def _study(study: StudySummary, points: pd.DataFrame) -> str:
    changed = [name for name, run in study.catalogs.items() if run.decision.method != BASELINE]
    drawn, figures = changed[:MOST_CATALOGS_DRAWN], {}
    for number, name in enumerate(drawn, 1):
        run, own = study.catalogs[name], points[points["catalog"] == name]
        test = curves_of(run, own, "test", 2 * TEST_POINTS // len(drawn))
        own = own[own["backbone"] == run.decision.backbone]
        validation = curves_of(run, own, "validation", VALIDATION_POINTS // len(drawn))
        figures[f"frontier-{number}"] = frontiers.overview(run, test)
        figures[f"sensitivity-{number}"] = sensitivity.plot(run, validation, run.decision.backbone, run.decision.method)
    views = {"heat-map": heatmaps.by_catalog(study), "across": frontiers.across_catalogs(study, points, drawn)}
    return fill(
        "study.html",
        single_views(figures) | views,
        study=study,
        drawn=drawn,
        paper_tables=papers.tables(study),
        undrawn=len(changed) - len(drawn),
        most_in_heat_map=heatmaps.MOST_CATALOGS,
        decisions_table=tables.decisions(study),
        results_table=wording.results_table(study),
    )
