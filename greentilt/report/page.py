"""Fills the HTML templates."""

from typing import Any

import jinja2
import pandas as pd
import yaml
from plotly.offline import get_plotlyjs

from greentilt.report import plots, terms, wording
from jobs.summary import Summary
from pcf.footprints import format_kg


def fill(template: str, figures: dict[str, plots.Figure], **values: Any) -> str:
    """Users' text is escaped wherever a template puts it."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("greentilt.report"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {
        "kg": format_kg,
        "signed": terms.signed,
        "interval": terms.interval,
        "grouped": "{:,}".format,
        "share": "{:.1%}".format,
    }
    return environment.get_template(template).render(figures=figures, plotly=get_plotlyjs(), **values)


def render(summary: Summary, points: pd.DataFrame, trials: pd.DataFrame | None) -> str:
    if "catalogs" in summary:
        return fill("base.html", {})
    decision, figures = summary["decision"], {}
    if decision["method"] != "none":
        figures = {
            "frontier": plots.frontier(summary, points),
            "sensitivity": plots.sensitivity(summary, points),
        }
    return fill(
        "run.html",
        figures,
        **summary,
        before=terms.row_of(summary, decision["backbone"], "none"),
        table=wording.results_table(summary),
        settings_yaml=yaml.safe_dump(summary["config"], sort_keys=False, allow_unicode=True),
    )
