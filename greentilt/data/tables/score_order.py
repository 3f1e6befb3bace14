"""Which way a column of scores runs: a higher score is better, but so is a lower rank or distance."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from greentilt.data.tables.cells import Cells
from greentilt.data.tables.questions import question
from greentilt.data.tables.schema import header_key
from greentilt.data.tables.values import parse_numbers
from greentilt.errors import InputError

RANK_NAME = r"(?!neg|minus|inv|reciprocal).*(?<!page)(ranks?|ranking|rnk|position|^pos)"
DISTANCE_NAME = r"(?!neg|minus|inv).*(distances?|dist)"
USERS_LOOKED_AT, TELLING_ROWS = 2000, 10
NEARLY_ALL, MOST = 0.95, 0.7  # shares of the steps from one candidate to the next


def is_rank(cells: Cells) -> bool:
    """Whether the scores are named as ranks."""
    return bool(re.fullmatch(RANK_NAME, header_key(cells.header("score"))))


def first_users(cells: Cells, scores: pd.Series, users: np.ndarray) -> pd.DataFrame:
    """The finite scores of some users, with the rank beside them if there is one. Each user's rows are together."""
    chosen = (users < USERS_LOOKED_AT) & np.isfinite(scores.to_numpy())
    rows = pd.DataFrame({"user": users[chosen], "score": scores[chosen]})
    if "rank" in cells.frame and len(rows):
        rows["rank"] = parse_numbers(replace(cells, frame=cells.frame.loc[chosen, ["rank"]]), "rank", lenient=True)
    return rows.sort_values("user", kind="stable")


def lower_is_better(cells: Cells, rows: pd.DataFrame) -> bool:
    """From the setting, or else the rank, or else the column's name. Signs that conflict are asked about.

    `rows` is what `first_users` returns.
    """
    header, setting = cells.header("score"), cells.settings.better_scores
    if is_rank(cells) and (2 * rows["score"] % 1 == 0).all() and (rows["score"] > 0).any():  # ties share a mean rank
        if setting == "higher" and _share_rising(rows, "score") >= NEARLY_ALL:
            raise InputError(
                f"{cells.source}: {header!r} is a rank, so read.better_scores: higher would reverse every list. "
                "Remove that setting. If the column really holds scores, name it score."
            )
        return setting != "higher"
    if setting:
        return setting == "lower"
    if is_rank(cells):
        raise _question(cells, "is named as a rank, but does not count 1, 2, 3")
    is_distance = bool(re.fullmatch(DISTANCE_NAME, header_key(header)))
    if "rank" in rows:
        by_rank = rows[rows["rank"] >= 0].drop_duplicates(["user", "rank"]).sort_values(["user", "rank"])
        rising = _share_rising(by_rank, "score")
        # A rank that was counted from the lowest score stands in rows that still begin with the best.
        if rising >= NEARLY_ALL and (is_distance or not _share_rising(rows, "rank") <= 1 - NEARLY_ALL):
            return True
        if rising <= 1 - NEARLY_ALL:
            return False
        if rising >= MOST:
            raise _question(cells, f"rises with {cells.header('rank')!r} in {rising:.0%} of the steps")
    if is_distance and _share_rising(rows, "score") <= 1 - NEARLY_ALL:
        raise _question(cells, "is named as a distance, but falls down each user's rows, as an inner product does")
    return is_distance


def all_rise(cells: Cells, rows: pd.DataFrame) -> bool:
    """Whether only their name says that rising scores are no distances. The user should hear of that."""
    is_settled = cells.settings.better_scores or "rank" in rows
    return not is_settled and len(rows) >= TELLING_ROWS and _share_rising(rows, "score") == 1


def _share_rising(rows: pd.DataFrame, column: str) -> float:
    """Of the steps within a user's rows that change a column, the share that raise it. NaN if there is none."""
    values, same_user = rows[column].to_numpy(), np.diff(rows["user"]) == 0
    rising, falling = ((same_user & compare(values[1:], values[:-1])).sum() for compare in (np.greater, np.less))
    return rising / (rising + falling) if rising + falling else np.nan


def _question(cells: Cells, finding: str) -> InputError:
    """It proposes neither answer, since the wrong one would reverse every list."""
    text = f"{cells.source}: the column {cells.header('score')!r} {finding}. Is a higher or a lower value better?"
    return question(text, "better_scores", "higher or lower")
