"""Notices a file that holds the scores of several models, or of several days, and asks which to read."""

import numpy as np
import pandas as pd

from greentilt.data.tables.cells import Cells
from greentilt.data.tables.formats import Source, load_cells
from greentilt.data.tables.questions import question
from greentilt.data.tables.row_filter import distinct_values, listed
from greentilt.data.tables.score_schemas import CANDIDATES
from greentilt.data.tables.selection import EXTRA
from greentilt.errors import InputError

MOST_MODELS = 50  # a column with more values describes the items
ONE_RANKING = " If all rows are one ranking, set read.columns.candidates.model to null instead."


def refuse_named_models(cells: Cells, users: np.ndarray, items: np.ndarray) -> None:
    """Ask if the model column gives any user several models. One model for each user, as in an A/B test, is fine."""
    if "model" in cells.frame:
        codes, values = distinct_values(cells.frame["model"])
        header, is_given = cells.header("model"), (values != "").to_numpy()[codes]
        if not 1 < len(values) <= MOST_MODELS or not _has_several(users[is_given], codes[is_given]):
            return
        items_recur = len(items) >= 2 * (items.max() + 1)
        is_products_model = header.lower() == "model" and items_recur and not _has_several(items, codes)
        if not is_products_model:
            raise _question(cells, header, values, ONE_RANKING)


def _has_several(owners: np.ndarray, codes: np.ndarray) -> bool:
    return bool((pd.Series(codes).groupby(owners).nunique() > 1).any())


def refuse_repeats(source: Source, cells: Cells, keys: pd.DataFrame, other_remedy: str = "") -> None:
    """Ask if another column tells apart the rows whose `keys` repeat. `keys` is indexed as the cells are."""
    repeats = keys[keys.duplicated(keep=False)]
    reading = cells.reading
    used = {position for column, position in reading.positions.items() if column != "model"}
    headers = [header for at, header in enumerate(reading.layout.headers) if header.strip() and at not in used]
    if repeats.empty or not headers:
        return
    others = load_cells(source, CANDIDATES, cells.settings, extra=headers).frame.loc[repeats.index]
    found = []
    for header in headers:
        codes, values = distinct_values(others[EXTRA + header])
        if 1 < len(values) <= MOST_MODELS:
            found.append((repeats.assign(other=codes).duplicated().sum(), len(values), header, values))
    if found:
        left, _, header, values = min(found, key=lambda each: each[:2])
        # Two columns may be needed, such as a model and a fold. The second is asked about in its turn.
        if left == 0 or (not other_remedy and left < repeats.duplicated().sum()):
            raise _question(cells, header, values, other_remedy)


def _question(cells: Cells, header: str, values: pd.Series, other_remedy: str) -> InputError:
    text = (
        f"{cells.source} has several rankings for one user. The column {header!r} tells them apart: {listed(values)}."
        f"{other_remedy} Which is to be read?"
    )
    return question(text, "rows.candidates", cells.settings.rows.get("candidates", {}) | {header: values[0]})
