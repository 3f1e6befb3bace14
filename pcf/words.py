"""From a title to the words that are compared."""

import re
import unicodedata
from functools import lru_cache

MAX_CHARACTERS = 400  # what a title says later is a description, and the cut bounds the time per row
WORD = re.compile(r"[^\W\d_]+|[0-9]+")

_LOOKALIKES = str.maketrans({
    "\u00d7": "x", "\u2019": "'", "\u2018": "'", "\u201c": '"', "\u201d": '"', "\u2033": '"', "\u2032": "'",
    "\u2013": "-", "\u2014": " - ", "\u2122": " ", "\u00ae": " ", "\u00bd": " 1/2", "\u00bc": " 1/4",
})  # fmt: skip
_ACCENTS_AND_SURROGATES = re.compile("[\u0300-\u036f\ud800-\udfff]")
_VOICED_KANA = re.compile(".[\u3099\u309a]")  # these marks tell words apart, and are no accents
_POSSESSIVE = re.compile(r"(?<=[a-z])'s\b")
_IRREGULAR_SINGULARS = {
    "feet": "foot", "teeth": "tooth", "mice": "mouse", "women": "woman", "children": "child",
    "knives": "knife", "shelves": "shelf", "bookshelves": "bookshelf", "scarves": "scarf", "leaves": "leaf",
    "loaves": "loaf", "lenses": "lens", "lens": "lens", "canvas": "canvas", "series": "series",
    "tvs": "tv", "pcs": "pc",
}  # fmt: skip
_AMERICAN_SPELLINGS = {
    "colour": "color", "flavour": "flavor", "aluminium": "aluminum", "fibre": "fiber", "mould": "mold",
    "tyre": "tire", "jewellery": "jewelry", "yoghurt": "yogurt", "yoghourt": "yogurt", "pyjama": "pajama",
    "iser": "izer", "ising": "izing", "creme": "cream", "masque": "mask", "whiskey": "whisky", "sulph": "sulf",
}  # fmt: skip


def fold(text: str) -> str:
    """The start of a text in lower case, without accents, and with one form of each punctuation mark."""
    text = text[:MAX_CHARACTERS]
    if not text.isascii():
        text = _ACCENTS_AND_SURROGATES.sub("", unicodedata.normalize("NFKD", text.translate(_LOOKALIKES)))
        text = _VOICED_KANA.sub(lambda match: unicodedata.normalize("NFC", match[0]), text)
    return " ".join(_POSSESSIVE.sub("s", text.lower()).split())[:MAX_CHARACTERS]


def words_of(folded: str) -> list[str]:
    """The runs of letters or of digits in a text from `fold`, so that `ps5` and `PS 5` agree."""
    return WORD.findall(folded)


@lru_cache(maxsize=1 << 16)
def singular(word: str) -> str:
    """A stem that a word shares with its plural. It need not be a real word, as only stems are compared."""
    for british, american in _AMERICAN_SPELLINGS.items():
        word = word.replace(british, american)
    if word in _IRREGULAR_SINGULARS:
        return _IRREGULAR_SINGULARS[word]
    if len(word) > 4 and word.endswith(("sses", "shes", "ches", "xes", "toes", "goes")):
        word = word[:-2]
    elif len(word) > 3 and word.endswith("s") and not word.endswith(("ss", "us")):
        word = word[:-1]
    if len(word) > 3 and word.endswith("ie"):  # so "berries" meets "berry", and "cookie" becomes "cooky"
        return word[:-2] + "y"
    return word[:-1] if word.endswith("che") else word  # "quiches" has lost its "es" above
