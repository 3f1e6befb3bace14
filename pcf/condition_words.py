"""The words by which a title says that a product is not new, is recycled or saves energy.

They cover English, German, French, Spanish, Italian, Dutch and Portuguese. The patterns are RE2's, which Arrow runs on
whole columns. RE2 cannot look around a match, so the phrases that only seem to state a condition are matched first and
set aside. Its word boundary knows only ASCII, so none follows an accented letter.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

type Texts = Sequence[str] | pd.Series | pa.Array

_WORD = r"[a-zà-ÿ%0-9'-]+"
_RECYCLED = (
    r"(?:(?:up|re)cycled\b|(?:ge)?recycel?t\w*|gerecyclede?\b|gerecycleerde?\b|rezykliert\w*|recycl(?:ée?s?|ees?\b)"
    r"|reciclad[oa]s?\b|riciclat[oaie]\b)"
)
CONDITIONS = {  # where a title has several of these, the earliest counts
    "remanufactured": r"remanufactur(?:ed\b|ée?s?|ad[oa]s?\b)|remanufaturad[oa]s?\b|reman\b|wiederbef(?:ü|ue)llt\w*",
    "refurbished": (
        r"(?:(?:certified|factory|manufacturer|seller) )?(?:refurbished|refurb|reconditioned)\b"
        r"|general(?:ü|ue|u)berholt\w*|wiederauf(?:bereitet|gearbeitet)\w*|reconditionn(?:ée?s?|ee?s?\b)"
        r"|remise?s? [àa] neuf|rea?condicionad[oa]s?\b|(?:ricondizionat|rigenerat)[oaie]\b|gereviseerde?\b"
    ),
    "renewed": r"(?:amazon )?renewed(?: premium)?\b",
    "second-hand": (
        r"(?:gently |lightly )?used\b|pre-? ?(?:owned|loved)\b|second[- ]?hand\b|gebraucht(?:e[mnrs]?)?\b"
        r"|d['\x{2019} ]occasion\b|(?:de )?seconde main\b|(?:de |em )?segunda m(?:ano|ão|ao)\b|(?:di )?seconda mano\b"
        r"|usad[oa]s?\b|usat[oaie]\b|seminov[oa]s?\b|seminuev[oa]s?\b|tweedehands\b|gebruikte?\b"
    ),
}
RECYCLED = rf"(?:\d+ ?% ?)?(?:post[- ]consumer )?{_RECYCLED}|rpet\b"
RECYCLED_COMPOUND = r"recycling[- ]?((?:toiletten|kopier|drucker)?papier|kunststoff|baumwolle|glas\b)"
RECYCLED_PERCENT = rf"\b(?P<number>\d{{1,3}}) ?% ?(?:{_WORD} ){{0,2}}(?:{_RECYCLED}|recycling)"
ENERGY_STAR = r"energy[- ]?star\b(?:[- ](?:certified|rated|qualified)\b)?"
HEAT_PUMP = r"heat[- ]?pump|w(?:ä|ae|a)rmepumpe|pompe [àa] chaleur|bomba de calor|pompa di calore|warmtepomp"

_CLASS = r"(?-i:A\+{1,3}|[A-G]\b)"
_CLASS_LABEL = (
    r"(?:energy(?: efficiency)? (?:class|rating|label)|energie-?(?:effizienz)?(?:klasse|label)|effizienzklasse|eek"
    r"|clas+e (?:d['\x{2019}]efficacit[ée] |d[ei] ef+ici[eê]n[cz]i?a )?[ée]nerg[a-zé]+):? ?"
)
_CLASS_ALONE = r"(?-i:A\+{2,3})"
ENERGY_CLASS = rf"{_CLASS_LABEL}{_CLASS}|{_CLASS_ALONE}"
_STATED_CLASS = rf"\b(?:{_CLASS_LABEL}(?P<labelled>{_CLASS})|(?P<alone>{_CLASS_ALONE}))"
_BARE_CLASS = rf"\b(?:(?:class|clas+e|klasse):? (?P<after>{_CLASS})|(?P<before>{_CLASS})[- ]rated)"

_BOX = r"(?:box|pouch|tin|carton|sleeve|wrap|\w*schachtel|\w*karton|\w*box|\w*doos|\w*doosje)\b"
_PACKAGING = r"(?:packaging|\w*verpackung|\w*verpakking|emballage|embalaje|envase|imballaggio|confezione|embalagem)"
FALSE_FRIENDS = "|".join([
    # It is used for something, or names what the product holds.
    r"(?:used|usad[oa]s?|usat[oaie]|gebruikte?) (?:for|in|with|as|by|on|to|at|indoors?|outdoors?|oil|cooking|needles?"
    r"|para|en|em|por|como|con|com|per|come|da|voor|als|met|worden|bij)\b",
    r"[a-z]+,? used [a-z]+",
    r"(?:be|is|are|widely|commonly|easily|easy|ser|essere|wordt|worden|veel|aceite|olio|oleo|leo) "
    r"(?:used|usad[oa]s?|usat[oaie]|gebruikt)\b",
    r"(?:not|non|never|no|nicht|nie|jamais|nunca|mai|niet|nooit|for|für|voor|new ?(?:and|or|&|,|/))[ -]?"
    r"(?:used|refurbished|renewed|remanufactured|recycled|gebraucht\w*|usad[oa]s?|usat[oaie]|gebruikte?)\b",
    r"renewed (?:hope|life|mind|spirit|strength|faith|love|skin|radiance|youth|energy|day|in|by)\b",
    r"d['\x{2019} ]occasion sp[ée]ciale?",
    r"second[- ]?hand smoke|(?:sweep|sweeping|silent|red|with|with a|no) second[- ]?hand",  # of a clock
    # Only what is around the product is recycled.
    rf"(?:{RECYCLED}) (?:{_WORD} ){{0,2}}(?:{_PACKAGING}|gift (?:box|bag|pouch))",
    rf"(?:in|with|mit|met) (?:{_WORD} ){{0,2}}{_RECYCLED} (?:{_WORD} ){{0,2}}{_BOX}",
    rf"in an? (?:{_WORD} )?{_RECYCLED}",
    rf"{_PACKAGING} (?:{_WORD} ){{0,4}}{_RECYCLED}",
    rf"(?:in|dans|avec|en|con|em|com|numa) (?:{_WORD} )?(?:bo[îi]te|coffret|caja|scatola|caixa) "
    rf"(?:{_WORD} ){{0,4}}{_RECYCLED}",
])  # fmt: skip
# One cheap pass over all titles finds the few that the long patterns must read.
_HINT = (
    r"used|usad|usat|owned|loved|second|segunda|semin|gebr|tweedeh|occasion|refurb|cond|reman|renewed|berholt|wieder"
    r"|neuf|rigener|gerevis|cycl|cycel|cicla|zykl|rpet|nerg|clas|klasse|eek|a\+|rated|pump|pomp|bomba"
)
_GAP = "\x01"  # marks where words were taken out
_SEPARATOR = r"[,;:|\x{2013}-]"
_TIDYING = {
    rf"{_GAP}(?:\s*{_GAP})+": _GAP,
    rf"\s*[(\[]\s*{_GAP}\s*[)\]]|(?:\s*{_SEPARATOR})?\s*{_GAP}\s*$|^\s*{_GAP}\s*{_SEPARATOR}?\s*": "",
    rf"(?:\s*{_SEPARATOR})?\s*{_GAP}(\s*{_SEPARATOR})": r"\1",
    rf"{_GAP}(\pL)": r"\1",
    rf"\s*{_GAP}": "",
}


def as_arrow(texts: Texts) -> pa.Array:
    """The texts as one Arrow array, with "" for a missing one."""
    array = texts if isinstance(texts, pa.Array) else pa.array(texts, pa.large_string(), from_pandas=True)
    return (array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array).fill_null("")


def contains(texts: pa.Array, pattern: str) -> np.ndarray:
    """Which texts match a pattern somewhere, in any case."""
    return pc.match_substring_regex(texts, f"(?i){pattern}").to_numpy(zero_copy_only=False)


def number_in(texts: pa.Array, pattern: str, has_thousands: bool = False) -> np.ndarray:
    """The group `number` of each text's first match, or NaN. Its marks are decimal unless it `has_thousands`."""
    digits = pc.struct_field(pc.extract_regex(texts, f"(?i){pattern}"), "number")
    digits = pc.replace_substring_regex(digits, r"\D", "" if has_thousands else ".")
    return digits.cast(pa.float64()).to_numpy(zero_copy_only=False)


def possible_claims(texts: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """The positions of the texts that may state a condition, and those texts without their false friends."""
    positions = np.flatnonzero(contains(texts, _HINT))
    return positions, pc.replace_substring_regex(texts.take(positions), rf"(?i)\b(?:{FALSE_FRIENDS})", " ")


def energy_classes(texts: pa.Array, is_appliance: np.ndarray) -> pa.Array:
    """The energy class that each text states, or "". A bare "class A" counts only for an appliance."""
    stated, bare = (_group_that_matched(texts, pattern) for pattern in (_STATED_CLASS, _BARE_CLASS))
    return pc.coalesce(stated, pc.if_else(is_appliance, bare, None)).fill_null("")


def _group_that_matched(texts: pa.Array, pattern: str) -> pa.Array:
    groups = pc.extract_regex(texts.cast(pa.string()), f"(?i){pattern}")
    return pc.binary_join_element_wise(*groups.flatten(), "")


def without_condition_words(titles: Texts) -> pd.Series:
    """The titles without the words for which `lifecycle` has a factor, so that a new and a used item are read alike.

    "Heat pump" and a bulb's watts stay, because they help to tell the type. So does a title with no other words.
    """
    texts = as_arrow(titles)
    words = "|".join([*CONDITIONS.values(), RECYCLED, RECYCLED_COMPOUND, ENERGY_STAR, ENERGY_CLASS])
    has_words = contains(texts, rf"\b(?:{words})")
    original = texts.filter(has_words)
    plain = pc.replace_substring_regex(original, rf"(?i)\b(?:({FALSE_FRIENDS})|{words})", rf"\1{_GAP}\2")
    for pattern, replacement in _TIDYING.items():
        plain = pc.replace_substring_regex(plain, pattern, replacement)
    plain = pc.utf8_trim_whitespace(plain)
    texts = pc.replace_with_mask(texts, has_words, pc.if_else(pc.equal(plain, ""), original, plain))
    return pd.Series(texts, titles.index if isinstance(titles, pd.Series) else None, dtype="str")
