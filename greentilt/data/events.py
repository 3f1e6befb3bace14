"""An interactions table as arrays, in the order in which things happened, and grouped into baskets."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import pandas as pd

from greentilt.data.log import pair_codes
from greentilt.data.sorting import stable_order

GUEST = -1  # the user index of a line without a customer


@dataclass(frozen=True)
class Events:
    """Lines sorted by user, then time. The guests' come first. The lines of one basket lie together.

    Attributes:
        lines: Each event's row in the table, from 0.
        users: Its user's index, or `GUEST`.
        items: Its item's index.
        baskets: A number that the lines of one basket share, ascending.
        times: When its basket began, as a number. All are 0 in a table without times.
        purchased: False for a view or another weak signal.
    """

    lines: np.ndarray
    users: np.ndarray
    items: np.ndarray
    baskets: np.ndarray
    times: np.ndarray
    purchased: np.ndarray

    def __len__(self) -> int:
        return len(self.lines)

    @classmethod
    def of(cls, interactions: pd.DataFrame, users: np.ndarray, items: np.ndarray, in_baskets: bool) -> Self:
        """Sort a table, in which events at one time keep their order.

        Args:
            interactions: The frame of `read_interactions`.
            users: The user index of each row.
            items: The item index of each row.
            in_baskets: Whether a shopper's lines with one order id, or else one time, are a basket. A guest's
                always are.
        """
        times, first_lines = np.zeros(len(users), np.int8), np.arange(len(users))
        if "timestamp" in interactions:
            times = pd.to_numeric(interactions["timestamp"]).to_numpy()
        if len(grouped := np.flatnonzero(in_baskets | (users == GUEST))):
            keys = pair_codes(_basket_codes(interactions.iloc[grouped]), users[grouped] - GUEST)
            first = pd.DataFrame({"line": grouped, "time": times[grouped]}).groupby(keys, sort=False).transform("min")
            times = times.copy()
            first_lines[grouped], times[grouped] = first["line"], first["time"]
        order = stable_order(first_lines, times, users) if len(grouped) else stable_order(times, users)
        purchased = interactions["purchase"].to_numpy(bool) if "purchase" in interactions else np.ones(len(users), bool)
        baskets = np.cumsum(starts_run(first_lines[order]), dtype=np.int32)
        return cls(order, users[order], items[order], baskets, times[order], purchased[order])

    def where(self, keep: np.ndarray) -> Self:
        """Only the events that `keep` marks or lists."""
        return replace(self, **{field.name: getattr(self, field.name)[keep] for field in fields(self)})

    @property
    def by_shoppers(self) -> np.ndarray:
        """(events,) True for the purchases of known shoppers, which are all that a `Log` holds."""
        return self.purchased & (self.users != GUEST)


def starts_run(values: np.ndarray) -> np.ndarray:
    """True for the first value, and for each that differs from the one before it."""
    return np.append(np.ones(min(len(values), 1), bool), values[1:] != values[:-1])


def ends_run(values: np.ndarray) -> np.ndarray:
    """True for the last value, and for each that differs from the one after it."""
    return starts_run(values[::-1])[::-1]


def id_codes(ids: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Each row's id as a number, and the ids in the order in which they first appear."""
    codes, distinct = ids.factorize()
    if isinstance(distinct, pd.CategoricalIndex):
        distinct = distinct.categories[distinct.codes]
    return codes.astype(np.int32), distinct


def user_codes(ids: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """As `id_codes`, with `GUEST` for the empty id."""
    codes, distinct = id_codes(ids)
    named = np.asarray(distinct != "")
    return np.where(named, np.cumsum(named) - 1, GUEST).astype(np.int32)[codes], distinct[named]


def _basket_codes(lines: pd.DataFrame) -> np.ndarray:
    """A number for each order. Lines without one get a negative number for their time, or else one each."""
    by_time = -1 - (lines["timestamp"].factorize()[0] if "timestamp" in lines else np.arange(len(lines)))
    if "order_id" not in lines:
        return by_time
    return np.where(lines["order_id"] == "", by_time, lines["order_id"].factorize()[0])
