"""Reads the scores of a user's own recommender, and the held-out events that they are judged on."""

from dataclasses import replace

import numpy as np
import pandas as pd

from greentilt.data.log import pair_codes
from greentilt.data.tables import heldout_columns, heldout_orders, score_order, several_models
from greentilt.data.tables.cells import Cells
from greentilt.data.tables.columns.score_columns import with_score_columns
from greentilt.data.tables.formats import Source, load_cells
from greentilt.data.tables.schema import USER_AND_ITEM
from greentilt.data.tables.score_schemas import CANDIDATES, HELDOUT
from greentilt.data.tables.selection import EXTRA
from greentilt.data.tables.sentinels import find_sentinels
from greentilt.data.tables.settings import ReadSettings
from greentilt.data.tables.table import Table, table_of, users_and_items
from greentilt.data.tables.text import clean_text
from greentilt.data.tables.values import parse_numbers
from greentilt.errors import InputError

DEFAULTS = ReadSettings()
IN_BOTH_SPLITS = "test event that is in validation too"
RISING = "user whose rows run from the lowest score to the highest, which is taken as the best"
LOG_LABELS = "purchase", "rating"  # the columns of a log that may also be a label
PADDING_ID = r"(?i)-1(\.0)?|(\[|<|__)(pad|padding|mask|unk)(\]|>|__)|(?-i:PAD)"


def read_candidates(source: Source, settings: ReadSettings = DEFAULTS) -> Table:
    """A table of `user_id`, `item_id` and a finite `score`, with each pair of user and item once.

    A higher score is better, so ranks and distances are negated. If any item is pinned, the column `pinned` marks it.
    """
    cells = load_cells(source, CANDIDATES, with_score_columns(source, settings))
    scores = parse_numbers(cells, "score")
    if scores.isna().any():  # a short list is often filled with rows that have neither item nor score
        is_empty = _is_empty(cells.frame.loc[scores.isna(), "item_id"]).reindex(scores.index, fill_value=False)
        cells = _without(cells, "row without an item or a score, dropped", is_empty)
    frame = users_and_items(cells).assign(score=scores)
    users, (items, item_ids) = frame["user_id"].factorize()[0], frame["item_id"].factorize()
    several_models.refuse_named_models(cells, users, items)

    is_padding_id = item_ids.str.fullmatch(PADDING_ID)[items]
    some_users = score_order.first_users(cells, frame["score"].mask(is_padding_id), users)
    if score_order.lower_is_better(cells, some_users):
        if score_order.is_rank(cells):
            frame["score"] = frame["score"].where(frame["score"] >= 0)  # -1 stands for no rank
        frame["score"] = 0 - frame["score"]
        cells.reading.types["score"] += ", negated since lower is better"
    elif score_order.all_rise(cells, some_users):
        cells.counts[RISING] = int(users.max()) + 1
    is_padding, is_pinned = find_sentinels(frame["score"].mask(is_padding_id).to_numpy(), users)
    if is_padding.all():
        cells.refuse_any("score", pd.Series(True, frame.index), "Every row is padding. Give real items finite scores.")
    pairs = pair_codes(users, items)
    if is_padding.any():
        cells.count("padding item, dropped", pd.Series(is_padding_id))
        cells.count("padding or masking score, dropped", pd.Series(is_padding & ~is_padding_id))
        cells.count("user with nothing but padding, left out", pd.Series(np.bincount(users, ~is_padding) == 0))
        frame, pairs, is_pinned = frame[~is_padding], pairs[~is_padding], is_pinned[~is_padding]
    if is_pinned.any():
        frame = frame.assign(pinned=is_pinned)
    if not np.diff(np.sort(pairs)).all():  # the fastest way to see that a pair repeats
        frame = _without_repeats(source, cells, frame, pairs)
    elif "model" not in settings.columns.get("candidates", {}):
        _refuse_repeated_ranks(source, cells, some_users)
    return table_of(cells, _with_pins_first(cells, frame) if is_pinned.any() else frame)


def _without_repeats(source: Source, cells: Cells, frame: pd.DataFrame, pairs: np.ndarray) -> pd.DataFrame:
    """Each pair of user and item once. A pin may repeat an item that also has its own score."""
    if "pinned" in frame:
        is_overridden = ~frame["pinned"] & frame["pinned"].groupby(pairs).transform("any")
        cells.count("second row of a pinned item, dropped", is_overridden)
        frame, pairs = frame[~is_overridden], pairs[~is_overridden]
    conflicts = frame["score"] != frame["score"].groupby(pairs).transform("first")
    if conflicts.any():
        several_models.refuse_repeats(source, cells, pd.DataFrame({"pair": pairs}, frame.index))
    cells.refuse_any("score", conflicts, "This user and item are listed above with another score. Keep one.")
    repeated = pd.Index(pairs).duplicated()
    cells.count("repeated row, dropped", pd.Series(repeated))
    return frame[~repeated]


def _refuse_repeated_ranks(source: Source, cells: Cells, some_users: pd.DataFrame) -> None:
    """Two models that share no item still both count from the first rank. Ties repeat only a few ranks."""
    column = "score" if score_order.is_rank(cells) else "rank"
    if column in some_users:
        ranks = some_users.loc[some_users[column] >= 0, ["user", column]]
        if ranks.duplicated(keep=False).mean() > 0.5:
            several_models.refuse_repeats(source, cells, ranks, several_models.ONE_RANKING)


def _with_pins_first(cells: Cells, frame: pd.DataFrame) -> pd.DataFrame:
    """Each user's pins in the order of their scores. They take the user's best other score, and so stretch no scale."""
    pinned, users = frame["pinned"].to_numpy(), frame["user_id"].factorize()[0]
    cells.count("pinned item, kept at the top", frame["pinned"])
    scores, best = frame["score"].to_numpy(copy=True), np.full(users.max() + 1, -np.inf)
    np.maximum.at(best, users[~pinned], scores[~pinned])
    rows, order = np.flatnonzero(pinned), np.arange(len(frame))
    order[rows[np.argsort(users[rows], kind="stable")]] = rows[np.lexsort((-scores[rows], users[rows]))]
    scores[rows] = np.nan_to_num(best, neginf=0)[users[rows]]
    return frame.assign(score=scores).iloc[order]


def read_heldout(source: Source, settings: ReadSettings = DEFAULTS) -> Table:
    """The hits, as `user_id` and `item_id`. Where the source has both "validation" and "test", `split` says which."""
    purchases = heldout_orders.read_purchases(source, settings)
    if purchases is None:
        return _read_hits(source, settings)
    headers, positions = purchases.reading.layout.headers, purchases.reading.positions
    if not positions.keys() >= USER_AND_ITEM.keys():
        return purchases
    columns = settings.columns.get("heldout", {}) | {column: headers[positions[column]] for column in USER_AND_ITEM}
    return _read_hits(source, settings.model_copy(update={"columns": {"heldout": columns}}), purchases)


def _read_hits(source: Source, settings: ReadSettings, purchases: Table | None = None) -> Table:
    """The rows that their label and split make targets. Of order lines, only the `purchases` can be."""
    headers = heldout_columns.headers_to_look_at(source, settings)
    if purchases:  # a quantity of 1 or -1 is no label
        reading = purchases.reading
        used = {reading.layout.headers[at] for column, at in reading.positions.items() if column not in LOG_LABELS}
        headers = [header for header in headers if header not in used]
    cells = load_cells(source, HELDOUT, settings, extra=headers)
    cells = _without(cells, "row without a user, dropped", _is_empty(cells.frame["user_id"]))
    if purchases:
        cells = _without(cells, "row without an item, dropped", _is_empty(cells.frame["item_id"]))
    frame = users_and_items(cells)
    others = [heldout_columns.Column(header, cells.frame[EXTRA + header]) for header in headers]
    split = heldout_columns.find_split(cells, others, frame["user_id"])
    hits = heldout_columns.find_hits(cells, others, frame["user_id"])
    if purchases and split is None and hits is None:
        return purchases
    is_target = pd.Series(True, frame.index)
    if split is not None:
        frame["split"], is_target = split, split != "train"
        cells.count("training row, dropped", ~is_target)
    if hits is not None:
        cells.count("row whose label is not positive, dropped", is_target & ~hits)
        is_target &= hits
    if purchases:
        is_bought = pd.MultiIndex.from_frame(frame[list(USER_AND_ITEM)]).isin(pd.MultiIndex.from_frame(purchases.frame))
        cells.count("row of an item that its user did not buy and keep, dropped", is_target & ~is_bought)
        is_target &= is_bought
    frame = frame[is_target]
    if frame.empty:
        raise InputError(f"{cells.source}: every row is a training row or has no positive label. Give held-out hits.")
    if "split" in frame and frame["split"].nunique() == 1 and frame["user_id"].nunique() > 1:
        frame = frame.drop(columns="split")  # so that the users are divided at random
        cells.reading.types["split"] += ", with one held-out part, whose users are halved"
    elif "split" in frame:
        # An event that is left twice has one row in each split.
        cells.count(IN_BOTH_SPLITS, frame.drop_duplicates().duplicated(["user_id", "item_id"]))
    return table_of(cells, frame)


def _is_empty(values: pd.Series) -> pd.Series:
    return values.isna() if values.dtype.kind in "iufM" else clean_text(values) == ""


def _without(cells: Cells, cause: str, marked: pd.Series) -> Cells:
    """The cells without the marked rows, which are counted. If that is all of them, they stay to be refused."""
    if marked.all() or not marked.any():
        return cells
    cells.count(cause, marked)
    return replace(cells, frame=cells.frame[~marked])
