"""What titles say about products that give one service with different lifetimes, such as bulbs, cells and cups."""

import numpy as np
import pyarrow as pa

from greentilt.pcf.condition_words import Texts, as_arrow, contains, number_in
from greentilt.pcf.footprints import Floats
from greentilt.pcf.library.load import Library

HOURS_PER_SERVICE = 1000  # a lamp's `life` in rivals.csv counts thousands of hours
MOST_WATTS_RATIO = 2.7  # to the type's; a higher figure on an LED bulb is that of the bulb it replaces
MOST_HOURS_RATIO = 6.0

# The first that a title has decides, since an LED bulb's title often names the lamp that it replaces.
LAMP_WORDS = {
    "led": r"\bled(?:s?\b|lamp)",
    "fluorescent": r"\bcfl\b|fluoresc|fluocompact|energiesparlampe|leuchtstoff|spaarlamp",
    "halogen": r"h?al[oó]g[eèéê]+n",
    "incandescent": r"incandesc|gloeilamp",
}
# Here a title with the words of two kinds decides nothing, as in "disposable liners for washable nappies".
LIFETIME_WORDS = {
    "disposable": (
        r"disposable|single[- ]use|einweg|wegwerf|jetable|desechable|monouso|usa e getta|wegwerp|descart[aá]ve"
        r"|al[ck]alin"
    ),
    "rechargeable": r"recharg|aufladbar|\bakkus?\b|recargable|ricaricabil|oplaadba|recarreg[aá]ve|\bni-?mh\b",
    "reusable": (
        r"re-?usable|washable|wiederverwendbar|waschbar|mehrweg|r[ée]utili[sz]|lavable|lavabil|riutilizzabil"
        r"|herbruikba|wasba|lav[aá]ve[li]"
    ),
}
DENIAL = r"\b(?:non?|not|nicht|niet|não)[- ](?:re|wieder|aufl|ri|opl|her)"

_WATTS = r"(?P<number>\d{1,3}(?:[.,]\d{1,2})?)[ -]?(?:w|watts?|vatios)\b"
_REPLACES = r"(?:[eéä]quiv\w*|eq\b|equal|replaces|ersetzt|ersatz|entspricht|remplace|sostitui|vervang|substitu|=)"
_HOURS = r"\b(?P<number>\d{1,2}[., ]?\d{3})[ -]?(?:h|hrs?|hours?|std|stunden|heures|horas|ore|uur|branduren)\b"


def stated_rivals(titles: Texts, rows: np.ndarray, library: Library) -> np.ndarray:
    """Each item's type row, changed to that of a rival where the title plainly names it.

    Rivals have nearly the same titles, and a matcher may take "washable nursing pads" for the disposable type.
    """
    rivals, rows = library.rivals, np.array(rows)
    items = np.flatnonzero((rows >= 0) & (rivals["kind"].fillna("") != "").to_numpy()[rows])
    texts, typed = as_arrow(titles).take(items), rivals.iloc[rows[items]]
    lamp = np.select([contains(texts, pattern) for pattern in LAMP_WORDS.values()], list(LAMP_WORDS), "")
    has_words = [contains(texts, pattern) for pattern in LIFETIME_WORDS.values()]
    is_plain = (np.sum(has_words, axis=0) == 1) & ~contains(texts, DENIAL)
    lifetime = np.where(is_plain, np.select(has_words, list(LIFETIME_WORDS), ""), "")
    kind = np.where(typed["watts"].notna(), lamp, lifetime)
    first = rivals[rivals["kind"].fillna("") != ""].sort_values("order").drop_duplicates(["family", "kind"])
    named = typed[["family"]].assign(kind=kind).merge(first.reset_index(names="row"), how="left")["row"].to_numpy()
    differs = np.isfinite(named) & (kind != typed["kind"].to_numpy())
    rows[items[differs]] = named[differs]
    return rows


def lamp_ratios(titles: pa.Array, watts: Floats, life: Floats) -> tuple[Floats, Floats]:
    """Each lamp's stated watts and lifetime over those of its type, or NaN where none is stated or believable."""
    first, last = number_in(titles, rf"\b{_WATTS}"), number_in(titles, rf"^.*(?:^|[^\w.,]|\D[.,]){_WATTS}")
    # Of two figures the lower is what the lamp draws. A lone one beside "equivalent" is only its brightness.
    is_brightness = (first == last) & contains(titles, _REPLACES)
    watts_ratio = np.where(is_brightness, np.nan, np.fmin(first, last)) / watts
    hours_ratio = number_in(titles, _HOURS, has_thousands=True) / (HOURS_PER_SERVICE * life)
    is_likely_life = (hours_ratio >= 1 / MOST_HOURS_RATIO) & (hours_ratio <= MOST_HOURS_RATIO)
    is_likely_power = (watts_ratio > 0) & (watts_ratio <= MOST_WATTS_RATIO)
    return np.where(is_likely_power, watts_ratio, np.nan), np.where(is_likely_life, hours_ratio, np.nan)
