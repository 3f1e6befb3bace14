"""The columns that say which held-out rows are targets: a label, and a split under any name."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from greentilt.data.tables.cells import Cells
from greentilt.data.tables.formats import Source, sample_columns
from greentilt.data.tables.questions import question
from greentilt.data.tables.row_filter import distinct_values, listed
from greentilt.data.tables.schema import header_key
from greentilt.data.tables.score_schemas import HELDOUT
from greentilt.data.tables.selection import EXTRA
from greentilt.data.tables.settings import ReadSettings
from greentilt.data.tables.values import NO_VALUE
from greentilt.errors import InputError

SPLIT_WORDS = {
    **dict.fromkeys(("train", "training", "trn", "history", "prior"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("test", "testing", "tst"), "test"),
}
NOT_TRAINING = "holdout", "heldout", "eval", "evaluation"  # the test, where the only other part is training
TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "positive", "pos"), 1),
    **dict.fromkeys(("false", "f", "no", "n", "negative", "neg"), 0),
}
LABEL_NAME = (
    r"(is|has|was|did)?(labels?|click(s|ed)?|relevan(t|ce)|rel|purchased?|buy|bought|conver(ted|sion)|target|y|ytrue|"
    r"(ground)?truth|positive|liked|interacted|engaged|reward|response|outcome|hit|chosen)(label|flag|grade)?"
)
SPLIT_NAME = r"(data|eval|cv)?(split|set|subset|fold|partition|phase|stage)(name|id|type)?|traintest|xlabel"
FLAG_NAMES = {
    "train": r"(is|in)?train(ing)?(set|flag)?",
    "validation": r"(is|in)?(val|validation)(set|flag)?",
    "test": r"(is|in)?(test|holdout|heldout)(set|flag)?",
}
ANY_SPLIT_NAME = "|".join([SPLIT_NAME, *FLAG_NAMES.values()])
MOST_PARTS = 6
NEARLY_ALL_USERS, FEW_USERS = 0.9, 0.05


class Column:
    """A column of few values, each of which is looked at once."""

    def __init__(self, header: str, cells: pd.Series) -> None:
        self.header, self.key, self.rows = header, header_key(header), cells.index
        self.codes, self.values = distinct_values(cells)
        self.words = self.values.str.lower()
        numbers = pd.to_numeric(self.words.str.replace(",", "."), errors="coerce")
        self.numbers = self.words.map(TRUTHS).astype(float).fillna(numbers)

    def spread(self, per_value: pd.Series) -> pd.Series:
        """For each row, what `per_value` has for its value."""
        return per_value.take(self.codes).set_axis(self.rows)

    @property
    def is_numeric(self) -> bool:
        return bool((self.numbers.notna() | self.words.isin(NO_VALUE)).all() and self.numbers.notna().any())

    @property
    def is_binary(self) -> bool:
        return self.is_numeric and any(self.numbers.dropna().isin(pair).all() for pair in ([0, 1], [-1, 1]))

    @property
    def is_positive(self) -> pd.Series:
        return self.spread(self.numbers > 0)

    @property
    def parts(self) -> pd.Series:
        """The split that each value names, or NaN."""
        parts = self.words.str.replace(r"[\W_]+|set$", "", regex=True)
        known = parts.map(SPLIT_WORDS)
        return known.mask(parts.isin(NOT_TRAINING), "test") if set(known.dropna()) == {"train"} else known

    @property
    def names_parts(self) -> bool:
        """A category may be called Training too, so one such word among others is not enough."""
        parts = self.parts[self.words != ""] if len(self.values) <= MOST_PARTS else pd.Series()
        return parts.nunique() > 1 or (parts.nunique() == 1 and parts.notna().all())

    @property
    def may_be_split(self) -> bool:
        return bool(re.fullmatch(SPLIT_NAME, self.key)) or (len(self.values) <= MOST_PARTS and "train" in {*self.words})


def headers_to_look_at(source: Source, settings: ReadSettings) -> list[str]:
    """Those of the unused columns whose name or first values could be a label's or a split's."""
    schema = HELDOUT.customised(settings)
    layout, sample = sample_columns(source, schema)
    used, filtered = schema.match(layout.headers).values(), {*map(header_key, settings.rows.get("heldout", {}))}
    unused = (Column(header, sample[at]) for at, header in enumerate(layout.headers) if at not in used)
    return [column.header for column in unused if column.key not in {"", *filtered} and _may_matter(column)]


def _may_matter(column: Column) -> bool:
    is_named = re.fullmatch(f"{LABEL_NAME}|{ANY_SPLIT_NAME}", column.key)
    return bool(is_named) or column.is_binary or column.names_parts or column.may_be_split


def find_split(cells: Cells, others: list[Column], users: pd.Series) -> pd.Series | None:
    """Each row's part: train, validation or test. The columns that say so are taken out of `others`."""
    if "split" in cells.frame:
        others.append(column := Column(cells.header("split"), cells.frame["split"]))
        cells.reading.types["split"] = "text"
        if column.is_binary and (part := _flag_part(column)):
            return _split_by_flags(cells, {part: column}, others, users)
        return _split_by_words(cells, column, others)
    if "split" in _mapped(cells):
        return None
    worded = [column for column in others if column.names_parts]
    worded = [column for column in worded if column.parts.nunique() > 1] or worded[:1]
    if len(worded) > 1:
        raise _which(cells, "split", worded)
    if worded:
        return _split_by_words(cells, worded[0], others)
    flags = {part: column for column in others if column.is_binary and (part := _flag_part(column))}
    for column in others:
        if "test" in flags and column.is_binary and column.key in ("isvalid", "valid"):  # alone, it means sound
            flags["validation"] = column
    if flags := {part: column for part, column in flags.items() if column.is_positive.any()}:
        return _split_by_flags(cells, flags, others, users)
    for column in others:
        # Folds that divide the users hold no training rows.
        if column.may_be_split and _share_with_several(column.spread(column.words), users) > 0.5:
            raise _which_rows(cells, column, "split", "may mark training rows, which are no targets")
    return None


def find_hits(cells: Cells, others: list[Column], users: pd.Series) -> pd.Series | None:
    """Whether each row's label is positive, or None where there is no label."""
    if "label" in cells.frame:
        labels = [Column(cells.header("label"), cells.frame["label"])]
        cells.reading.types["label"] = "label"
    elif "label" in _mapped(cells):
        return None
    else:
        labels = [column for column in others if re.fullmatch(LABEL_NAME, column.key)]
        labels = [column for column in labels if column.key.startswith("label") and column.is_numeric] or labels
        labels = labels or [column for column in others if column.is_binary and column.key.startswith("rating")]
    for column in labels or [each for each in others if not re.fullmatch(ANY_SPLIT_NAME, each.key)]:
        if labels and not column.is_numeric and 1 < len(column.values) <= MOST_PARTS:
            raise _which_rows(cells, column, "label", "may mark rows that are no hits")
        # Sampled negatives give nearly every user both values. A flag such as is_gift does not.
        if not labels and column.is_binary and _share_with_several(column.is_positive, users) >= NEARLY_ALL_USERS:
            raise _which_rows(cells, column, "label", "may mark rows that are no hits")
    labels = [column for column in labels if column.is_numeric]
    if not labels:
        return None
    if any((column.is_positive != labels[0].is_positive).any() for column in labels[1:]):
        raise _which(cells, "label", labels)
    _record(cells, "label", labels[0], "label")
    return labels[0].is_positive


def _split_by_words(cells: Cells, column: Column, others: list[Column]) -> pd.Series:
    split = column.spread(column.parts)
    if split.isna().any():
        row = split.isna().idxmax()
        raise InputError(
            f"{cells.source}, row {row}: {column.header} is {column.spread(column.values)[row][:80]!r}. Write train, "
            "validation or test. To read only the rows with one value, set read.rows.heldout to this column and that "
            "value, and read.columns.heldout.split to null."
        )
    _record(cells, "split", column, "text")
    others.remove(column)
    return split


def _split_by_flags(cells: Cells, flags: Mapping[str, Column], others: list[Column], users: pd.Series) -> pd.Series:
    """A row without any flag is of the part that has none."""
    unflagged = "train" if "train" not in flags else "validation" if "test" in flags else "test"
    if "test" in flags and flags["test"].is_positive.groupby(users).any().mean() < FEW_USERS:
        raise _which_rows(cells, flags["test"], "split", "may mark the test's rows, or a shop's trial orders")
    for part, column in flags.items():
        _record(cells, "split", column, f"true for {part}")
        others.remove(column)
    return pd.Series(
        np.select([each.is_positive for each in flags.values()], list(flags), unflagged), cells.frame.index
    )


def _flag_part(column: Column) -> str | None:
    return next((part for part, name in FLAG_NAMES.items() if re.fullmatch(name, column.key)), None)


def _share_with_several(values: pd.Series, users: pd.Series) -> float:
    return float((values.groupby(users).nunique() > 1).mean())


def _mapped(cells: Cells) -> Mapping[str, object]:
    return cells.settings.columns.get("heldout", {})


def _record(cells: Cells, name: str, column: Column, kind: str) -> None:
    """So that `check` lists the column as used."""
    positions = cells.reading.positions
    if EXTRA + column.header in positions:
        positions[name] = positions[EXTRA + column.header]
    cells.reading.types[name] = kind


def _which(cells: Cells, name: str, columns: list[Column]) -> InputError:
    headers = " or ".join(repr(column.header) for column in columns)
    return question(f"{cells.source}: is {headers} the {name}?", f"columns.heldout.{name}", columns[0].header)


def _which_rows(cells: Cells, column: Column, name: str, doubt: str) -> InputError:
    """It proposes no value, since the wrong one would make targets of the other rows."""
    text = (
        f"{cells.source}: the column {column.header!r} {doubt}. It holds {listed(column.values)}. If it does not, set "
        f"read.columns.heldout.{name} to null. Otherwise, which value do the held-out hits have?"
    )
    return question(text, "rows.heldout", {column.header: " or ".join(column.values[:MOST_PARTS])})
