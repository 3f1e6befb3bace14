"""Fills the HTML templates."""

from typing import Any

import jinja2
import pandas as pd
import yaml
from plotly.offline import get_plotlyjs

from greentilt.data.footprints import format_kg
from greentilt.report import example, frontiers, heatmaps, opening, papers, savings, sensitivity, tables, terms, wording
from greentilt.report import trials as tuning
from greentilt.report.curves import curves_of, methods_shown
from greentilt.report.plots import Figure
from greentilt.store.row_names import BASELINE
from greentilt.store.summary import Summary

# With the bounds in the templates, these keep a page under 10 MB, of which plotly.js takes 4.8.
POINTS_DRAWN = {"test": 16_000, "validation": 8_000}
MOST_CATALOGS_DRAWN = 20

Views = dict[str, Figure]  # the figures that share one place, by the name that a reader picks them by


def fill(template: str, figures: dict[str, Views], **values: Any) -> str:
    """Users' text is escaped wherever a template puts it."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("greentilt.report"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.filters |= {"kg": format_kg, "grouped": "{:,}".format, "share": terms.share, "clip": terms.clipped}
    environment.globals |= {"figures": figures, "terms": terms}
    views = {name: list(each.values()) for name, each in figures.items()}
    return environment.get_template(template).render(views=views, plotly=get_plotlyjs(), **values)


def alone(figures: dict[str, Figure | None] | dict[str, Figure]) -> dict[str, Views]:
    return {name: {"": figure} for name, figure in figures.items() if figure}


def render(summary: Summary, points: pd.DataFrame, trials: pd.DataFrame | None) -> str:
    return _study(summary, points) if "catalogs" in summary else _run(summary, points, trials)


def _run(run: Summary, points: pd.DataFrame, trials: pd.DataFrame | None) -> str:
    figures: dict[str, Views] = {}
    if run["decision"]["method"] != BASELINE:
        test, validation = (curves_of(run, points, *each) for each in POINTS_DRAWN.items())
        back_test = run["back_test"]
        figures = {"close-up": frontiers.close_ups(run, test), "sensitivity": sensitivity.views(run, validation)}
        figures |= alone(
            {
                "frontier": frontiers.overview(run, test),
                "heat-map": heatmaps.by_method(run),
                "split": savings.split(run["split"]) if run["split"] and run["decision"]["setting"] else None,
                "back-test": savings.back_test(back_test) if back_test and back_test["true"] is not None else None,
            }
        )
    if trials is not None:
        figures |= alone(tuning.figures(run, trials))
    return fill(
        "run.html",
        {name: views for name, views in figures.items() if views},
        **run,
        run=run,
        paper_tables=papers.tables(run),
        opening=opening,
        tables=tables,
        methods=methods_shown(row["method"] for row in run["results"]),
        slider=example.slider(run),
        results_table=wording.results_table(run),
        trials_table=None if trials is None else tuning.table(run, trials),
        settings_yaml=yaml.safe_dump(run["config"], sort_keys=False, allow_unicode=True),
    )


def _study(study: Summary, points: pd.DataFrame) -> str:
    changed = [name for name, run in study["catalogs"].items() if run["decision"]["method"] != BASELINE]
    drawn, figures = changed[:MOST_CATALOGS_DRAWN], {}
    for number, name in enumerate(drawn, 1):
        run, own = study["catalogs"][name], points[points["catalog"] == name]
        backbone, method = run["decision"]["backbone"], run["decision"]["method"]
        test = curves_of(run, own, "test", 2 * POINTS_DRAWN["test"] // len(drawn))
        own = own[own["backbone"] == backbone]
        validation = curves_of(run, own, "validation", POINTS_DRAWN["validation"] // len(drawn))
        figures[f"frontier-{number}"] = frontiers.overview(run, test)
        figures[f"sensitivity-{number}"] = sensitivity.sensitivity(run, validation, backbone, method)
    views = {"heat-map": heatmaps.by_catalog(study), "across": frontiers.across_catalogs(study, points, drawn)}
    return fill(
        "study.html",
        alone(figures) | {name: each for name, each in views.items() if each},
        **study,
        drawn=drawn,
        paper_tables=papers.tables(study),
        undrawn=len(changed) - len(drawn),
        most_in_heat_map=heatmaps.MOST_CATALOGS,
        decisions_table=tables.decisions(study),
        results_table=wording.results_table(study),
    )
