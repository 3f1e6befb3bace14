"""Fills the HTML templates."""

import os
from collections.abc import Mapping
from typing import Any

import jinja2
import pandas as pd
import yaml
from plotly.offline import get_plotlyjs

from greentilt.data.footprints import format_kg
from greentilt.report import (
    changes,
    clipping,
    commands,
    example,
    frontiers,
    heatmaps,
    life_cycle,
    opening,
    papers,
    review,
    risks,
    savings,
    sensitivity,
    tables,
    terms,
    wording,
)
from greentilt.report import trials as tuning
from greentilt.report.curves import curves_of
from greentilt.report.plots import Figure
from greentilt.store.privacy import without_ids
from greentilt.store.row_names import BASELINE
from greentilt.store.summary import RunSummary, StudySummary, Summary

# With the bounds in the templates, these keep a page under 10 MB, of which plotly.js takes 4.8.
TEST_POINTS, VALIDATION_POINTS = 3_600, 1_800
MOST_CATALOGS_DRAWN = 20
PATHS = (
    "interactions",
    "items",
    "reference",
    "corrections",
    "candidates",
    "heldout",
    "file",
    "ids",
    "types",
    "allowed",
    "strengths",
)

Views = dict[str, Figure]  # the figures that share one place, by the name that a reader picks them by


def fill(template: str, figures: dict[str, Views], **values: Any) -> str:
    """A page from a template and its values, with users' text escaped. `figures` is by the id of each place."""
    figures = {place: views for place, views in figures.items() if views}
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("greentilt.report"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.filters |= {"kg": format_kg, "grouped": "{:,}".format, "share": terms.share, "clip": terms.clipped}
    environment.filters["without_ids"] = without_ids
    environment.globals |= {"figures": figures, "terms": terms, "opening": opening, "tables": tables}
    environment.globals |= {"life_cycle": life_cycle, "clipping": clipping, "changes": changes, "risks": risks}
    environment.globals["review"] = review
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
    shared = {"paper_tables": papers.tables(summary), "results_table": wording.results_table(summary)}
    if isinstance(summary, StudySummary):
        changed = [name for name, run in summary.catalogs.items() if run.decision.method != BASELINE]
        drawn = changed[:MOST_CATALOGS_DRAWN]
        cuts = {"drawn": drawn, "undrawn": len(changed) - len(drawn), "most_in_heat_map": heatmaps.MOST_CATALOGS}
        return fill(
            "study.html", _study_figures(summary, points, drawn), study=summary, folder=commands.HERE, **cuts, **shared
        )
    figures, trials_table = _run_figures(summary, points), None
    if summary.tuning and trials is not None:
        figures |= single_views(tuning.figures(summary, summary.tuning, trials))
        trials_table = tuning.table(summary, summary.tuning, trials)
    parts: dict[str, Any] = {
        "slider": example.slider(summary),
        "shoppers": example.shoppers(summary),
        "exposure": example.exposure(summary),
    }
    parts |= {"trials_table": trials_table, "settings_yaml": _settings(summary), "download": review.download(summary)}
    return fill("run.html", figures, run=summary, names=terms.Names(summary), folder=commands.HERE, **parts, **shared)


def _settings(run: RunSummary) -> str:
    """The config as YAML, without ids, and with only the names of its files."""

    def shortened(value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            return {key: shortened(each, key) for key, each in value.items() if key != "precedent"}  # no setting
        is_path = isinstance(value, str) and (name in PATHS or value.startswith(("/", "~/", "s3://")))
        return os.path.basename(value.rstrip("/")) if is_path else value

    return yaml.safe_dump(without_ids(shortened(run.config.tree)), sort_keys=False, allow_unicode=True)


def _run_figures(run: RunSummary, points: pd.DataFrame) -> dict[str, Views]:
    if run.decision.method == BASELINE:
        return {}
    test = curves_of(run, points, "test", TEST_POINTS)
    validation = curves_of(run, points, "validation", VALIDATION_POINTS)
    figures = {"close-up": frontiers.close_ups(run, test), "sensitivity": sensitivity.views(run, validation)}
    figures |= single_views({"frontier": frontiers.overview(run, test), "heat-map": heatmaps.by_method(run)})
    return figures | single_views({"split": savings.split(run), "back-test": savings.back_test(run)})


def _study_figures(study: StudySummary, points: pd.DataFrame, drawn: list[str]) -> dict[str, Views]:
    figures = {}
    for number, name in enumerate(drawn, 1):
        run, own = study.catalogs[name], points[points["catalog"] == name]
        test = curves_of(run, own, "test", 2 * TEST_POINTS // len(drawn))
        own = own[own["backbone"] == run.decision.backbone]
        validation = curves_of(run, own, "validation", VALIDATION_POINTS // len(drawn))
        figures[f"frontier-{number}"] = frontiers.overview(run, test)
        figures[f"sensitivity-{number}"] = sensitivity.plot(run, validation, run.decision.backbone, run.decision.method)
    views = {"heat-map": heatmaps.by_catalog(study), "across": frontiers.across_catalogs(study, points, drawn)}
    return single_views(figures) | views
