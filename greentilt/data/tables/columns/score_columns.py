"""Chooses the columns of a user's own scores, where their headers are none of the usual ones."""

import re

import pandas as pd

from greentilt.data.tables.columns import looks
from greentilt.data.tables.columns.choice import ColumnChoice
from greentilt.data.tables.formats import Source
from greentilt.data.tables.questions import question
from greentilt.data.tables.schema import USER_AND_ITEM, columns_found, header_key
from greentilt.data.tables.score_order import DISTANCE_NAME
from greentilt.data.tables.score_schemas import CANDIDATES, RANK
from greentilt.data.tables.settings import ReadSettings

FEWEST_STEPS = 20  # from one row of a user to the next, for their order to be no chance


def with_score_columns(source: Source, settings: ReadSettings) -> ReadSettings:
    """The settings with such headers mapped. A score that no header names is asked about."""
    choice = ColumnChoice(source, CANDIDATES, settings)
    usual = dict(choice.chosen)
    for column in USER_AND_ITEM:
        choice.take(column, choice.named(column))
    if choice.chosen.keys() >= USER_AND_ITEM.keys() and "score" not in choice.settled:
        _choose_score(choice)
    found = {column: choice.headers[at] for column, at in choice.chosen.items() if at != usual.get(column)}
    if not found:
        return settings
    own = settings.columns.get("candidates", {})
    return settings.model_copy(update={"columns": settings.columns | {"candidates": found | own}})


def _choose_score(choice: ColumnChoice) -> None:
    named = named_scores(choice)
    if "score" in choice.chosen:
        # A rank lacks the gaps between the scores. Another column that runs with it may have them.
        ordering = [at for at in named if runs_one_way(choice, at)]
        if choice.keys[choice.chosen["score"]] in map(header_key, RANK) and len(ordering) == 1:
            choice.chosen["score"] = ordering[0]
    elif len(named) == 1:
        choice.chosen["score"] = named[0]
    elif likely := named or [at for at in choice.free() if looks.numbers_of(choice.values(at)).notna().any()]:
        text = (
            f"{choice.name}: no column 'score' for the candidates table. {columns_found(choice.headers)} Is it "
            f"{choice.listed(likely)}? read.better_scores says whether its higher or its lower values are better."
        )
        best = max(likely, key=lambda at: runs_one_way(choice, at))
        rises = (_steps(choice, best) > 0).mean() == 1  # lists begin with the best
        is_lower = rises or re.fullmatch(DISTANCE_NAME, choice.keys[best])
        direction = "lower" if is_lower else "higher"
        raise question(text, "columns.candidates.score", choice.headers[best], better_scores=direction)


def named_scores(choice: ColumnChoice) -> list[int]:
    """The free columns of fractions with a header such as `als_score`."""
    return [at for at in choice.named("score") if (looks.numbers_of(choice.values(at)) % 1 > 0).any()]


def runs_one_way(choice: ColumnChoice, position: int) -> bool:
    """Whether a column's numbers only fall, or only rise, down each user's rows."""
    steps = _steps(choice, position)
    return len(steps) >= FEWEST_STEPS and (steps > 0).nunique() == 1


def _steps(choice: ColumnChoice, position: int) -> pd.Series:
    rows = choice.side_by_side(choice.chosen["user_id"], position)
    steps = looks.numbers_of(rows[1]).groupby(rows[0]).diff().dropna()
    return steps[steps != 0]


def has_unusual_scores(choice: ColumnChoice) -> bool:
    """Whether rows of users and items have a column of fractions that is named or sorted as scores are."""
    fractions = (at for at in choice.free() if looks.mostly(choice.values(at), r"-?\d{0,3}[.,]\d{3,}(e-?\d+)?"))
    return bool(named_scores(choice)) or any(runs_one_way(choice, at) for at in fractions)
