"""Reads the scores of a user's own recommender, and the held-out events that they are judged on."""

import numpy as np
import pandas as pd

from greentilt.data.log import pair_codes
from greentilt.data.tables.formats import Source, load_cells
from greentilt.data.tables.score_schemas import CANDIDATES, HELDOUT
from greentilt.data.tables.settings import ReadSettings
from greentilt.data.tables.table import Table, table_of, users_and_items
from greentilt.data.tables.values import parse_numbers, parse_text

DEFAULTS = ReadSettings()
IN_BOTH_SPLITS = "test event that is in validation too"
SPLIT_ALIASES = {"training": "train", "valid": "validation", "val": "validation", "dev": "validation"}


def read_candidates(source: Source, settings: ReadSettings = DEFAULTS) -> Table:
    """A table of `user_id`, `item_id` and a finite `score`, with each pair of user and item once."""
    cells = load_cells(source, CANDIDATES, settings)
    frame = users_and_items(cells)
    frame["score"] = scores = parse_numbers(cells, "score")
    cells.refuse_any("score", ~np.isfinite(scores), "Give every candidate a finite score, or remove the row.")
    pairs = pair_codes(frame["user_id"].factorize()[0], frame["item_id"].factorize()[0])
    if np.diff(np.sort(pairs)).all():  # the fastest way to see that no pair repeats
        return table_of(cells, frame)
    conflicts = scores != scores.groupby(pairs).transform("first")
    cells.refuse_any("score", conflicts, "This user and item are listed above with another score. Keep one.")
    repeated = pd.Index(pairs).duplicated()
    cells.count("repeated row, dropped", repeated)
    return table_of(cells, frame[~repeated])


def read_heldout(source: Source, settings: ReadSettings = DEFAULTS) -> Table:
    """A table of `user_id` and `item_id`, with `split` ("validation" or "test") where the source has it."""
    cells = load_cells(source, HELDOUT, settings)
    frame = users_and_items(cells)
    if "split" in cells.frame:
        split = parse_text(cells, "split").str.lower().replace(SPLIT_ALIASES)
        cells.refuse_any("split", ~split.isin(["train", "validation", "test"]), "Write validation or test.")
        cells.count("training row, dropped", split == "train")
        frame = frame.assign(split=split)[split != "train"]
        # An event that is left twice has one row in each split.
        cells.count(IN_BOTH_SPLITS, frame.drop_duplicates().duplicated(["user_id", "item_id"]))
    return table_of(cells, frame)
