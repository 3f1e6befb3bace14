"""What a shopper has had already, and so is not shown again."""

import numpy as np

from greentilt.data.log import Ragged


def items_of_users(users: np.ndarray, *tables: Ragged) -> Ragged:
    """For each user index, the distinct items in its row of any table. A user without a row, or -1, has none there."""
    rows, items = [], []
    for table in tables:
        known = np.flatnonzero((users >= 0) & (users < len(table)))
        own = table.take(users[known])
        rows.append(known[own.rows])
        items.append(own.items)
    return Ragged.from_pairs(np.concatenate(rows), np.concatenate(items), len(users))
