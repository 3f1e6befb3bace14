"""What a column's values look like. Each test takes sampled cells as text, none of which is empty."""

import re

import numpy as np
import pandas as pd

from greentilt.data.tables.vocabulary import meaning, words_of

MOST = 0.8  # of the cells, since real exports have stray values
MOST_KINDS = 60  # distinct values of a column of events or statuses
NUMBER = r"[^\d]{0,5}\d[\d.,\s']*(?:[eE][+-]?\d+)?(?:[^\d]{0,24}|[^\d]{1,16}100 ?(?:g|ml))"  # with a sign or a unit


def mostly(values: pd.Series, pattern: str, share: float = MOST) -> bool:
    """Whether most cells match a pattern as a whole."""
    return bool(values.str.fullmatch(pattern).mean() >= share)


def like_numbers(values: pd.Series) -> bool:
    """Numbers, perhaps with a unit or a currency."""
    return mostly(values, NUMBER, 0.5)


def like_words(values: pd.Series) -> bool:
    """Text in any script, and no numbers, links, addresses or nested records."""
    is_other = values.str.contains(r"^\{|^https?://|^\S+@\S+$|^(?i:true|false)$")
    has_letters = values.map(lambda cell: re.search(r"[^\W\d_]{2}", cell[:100]) is not None)
    return bool((has_letters & ~is_other).mean() >= 0.5)


def like_titles(values: pd.Series) -> bool:
    """Short texts of several words."""
    is_phrase = values.str.contains(r"^\D.* ").mean() >= 0.5 and values.str.len().median() <= 200
    return is_phrase and like_words(values)


def like_ids(values: pd.Series) -> bool:
    """Whole numbers or codes."""
    values = values.str.removesuffix(".0")  # as pandas saves ids beside empty cells
    return mostly(values, r"[^\s:/]{1,80}", 0.95) and not mostly(values, r"-?\d*[.,]\d{1,4}|\d{4}-\d\d-\d\d", 0.2)


def like_emails(values: pd.Series) -> bool:
    """Email addresses."""
    return mostly(values, r"\S+@\S+\.\S+")


def like_currencies(values: pd.Series) -> bool:
    """Codes such as EUR, or signs."""
    return mostly(values, r"[^\d]{1,4}")


def like_money(values: pd.Series) -> bool:
    """Sums with a currency's sign, or numbers of which some have cents and none has more decimals."""
    is_plain = mostly(values, r"-?\d{1,6}([.,]\d\d?)?", 0.95) and mostly(values, r"-?[1-9]\d*[.,]\d\d", 0.2)
    return is_plain or has_currency_signs(values)


def has_currency_signs(values: pd.Series) -> bool:
    """Sums such as £4.00 or 4,99 €."""
    return mostly(values, r"-?[$€£¥₹] ?\d[\d.,]*|-?\d[\d.,]* ?[$€£¥₹]")


def like_flags(values: pd.Series) -> bool:
    """Yes or no, in any usual spelling."""
    return mostly(values, "(?i)[01ynx]|true|false|yes|no|ja|nein|oui|non", 1)


def known_share(section: str, values: pd.Series) -> float:
    """The share of the cells that a section of the vocabulary knows."""
    counts = values.value_counts().head(MOST_KINDS)
    return sum(rows for value, rows in counts.items() if meaning(section, " ".join(words_of(value)))) / len(values)


def meanings(section: str, values: pd.Series) -> set[str | None]:
    """What the vocabulary says of the values of a column with few distinct ones. None stands for unknown values."""
    distinct = values.unique()
    return {meaning(section, " ".join(words_of(each))) for each in distinct} if len(distinct) <= MOST_KINDS else set()


def numbers_of(values: pd.Series) -> pd.Series:
    """The plain numbers, with NaN for other cells."""
    return pd.to_numeric(values.str.replace(",", "."), errors="coerce").astype(np.float64)


def agreement(pairs: pd.DataFrame) -> float:
    """Of the rows that repeat a value of column 0, the share that also repeat its value of column 1. NaN if none do."""
    repeats = pairs[0].duplicated().sum()
    return float(pairs.duplicated().sum() / repeats) if repeats else np.nan
