"""Rewrites the words in a date, which are a month in any language or a time zone, as pandas reads them."""

import re
from functools import cache

import pandas as pd

from greentilt.data.tables.vocabulary import without_accents

LANGUAGES = "en", "de", "fr", "es", "it", "pt", "nl", "sv", "da", "nb", "pl", "tr"
MONTHS = "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"
# Hours from UTC. Some names have other meanings too, but one export keeps to one, so the order is right.
ZONES = {
    "pst": -8, "pdt": -7, "mst": -7, "mdt": -6, "cst": -6, "cdt": -5, "est": -5, "edt": -4, "bst": 1,
    "cet": 1, "cest": 2, "mez": 1, "mesz": 2, "eet": 2, "eest": 3, "jst": 9, "aest": 10, "aedt": 11,
}  # fmt: skip


def in_english(dates: pd.Series) -> pd.Series:
    """`3 mars 2026` as `3 mar 2026`, `PST` as `-0800`, and `2026年3月3日` as `2026-3-3`."""
    dates = dates.str.replace(r"(\d{4})[年년] ?(\d\d?)[月월] ?(\d\d?)[日일] ?", r"\1-\2-\3 ", regex=True)
    words = re.compile(r"[^\W\d_]{2,}\.?")
    return dates.map(lambda date: words.sub(_translated, date), na_action="ignore").astype("str")


def _translated(word: re.Match[str]) -> str:
    return _dictionary().get(_key(word[0]), word[0])


@cache
def _key(word: str) -> str:
    return without_accents(word).lower().rstrip(".")


@cache
def _dictionary() -> dict[str, str]:
    from babel.dates import get_month_names

    words = {name: f"{hours:+03}00" for name, hours in ZONES.items()} | {"de": "", "uhr": ""}
    for language in reversed(LANGUAGES):
        for names in (get_month_names("wide", locale=language), get_month_names("abbreviated", locale=language)):
            words |= {_key(name): MONTHS[number - 1] for number, name in names.items()}
    return words
