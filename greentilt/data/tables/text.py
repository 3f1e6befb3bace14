"""Operations on columns of text. They look at the raw bytes first, and skip work that would change nothing."""

import unicodedata
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

INVISIBLE = "\0\ufeff\u200b"  # padding, a byte-order mark, a space of no width
NORMALISED_AT_ONCE = 4096  # characters


def clean_text(values: pd.Series) -> pd.Series:
    """Trimmed text, with one spelling of each accent, and "" where a cell is absent."""
    text = values.astype("str").fillna("")
    if all(ord("!") <= data.min() and data.max() <= ord("~") for data in _raw_bytes(text)):
        return text
    text = text.str.strip()
    unusual = ~pc.ascii_is_printable(pa.array(text)).to_numpy(zero_copy_only=False)
    if unusual.any():
        codes, distinct = text[unusual].factorize()
        text[unusual] = pd.array([_normalised(each) for each in distinct], dtype="str").take(codes)
    return text


def is_blank(values: pd.Series) -> pd.Series:
    """Which cells hold nothing."""
    return values.isna() if values.dtype.kind in "iufM" else clean_text(values) == ""


def is_among(text: pd.Series | pd.Index, others: pd.Series | pd.Index) -> np.ndarray:
    """Like `isin`, which is slow where the others are many."""
    texts, known = (pa.table({"text": pa.array(each.astype("str"))})["text"] for each in (text, others))
    return pc.is_in(texts, known.combine_chunks()).to_numpy()


def map_distinct(text: pd.Series, number_of: Callable[[str], float | None]) -> pd.Series:
    """A number for each cell, or NaN for None. The function is called once for each distinct text."""
    codes, distinct = text.factorize()
    return pd.Series(np.array([number_of(each) for each in distinct], np.float64)[codes], text.index)


def most_common(values: pd.Series, keys: pd.Series) -> pd.Series:
    """For each key, in the order in which they appear, the most common of its values that hold something."""
    pairs = pd.DataFrame({"key": keys, "value": values})[~is_blank(values)]
    ranked = pairs.value_counts(sort=False).sort_values(ascending=False, kind="stable").reset_index()
    usual = ranked.drop_duplicates("key").set_index("key")["value"].reindex(keys.unique())
    return usual.fillna("") if values.dtype == "str" else usual


def may_contain(text: pd.Series, character: str) -> bool:
    """A quick test for an ASCII character. False means that no cell has it, and True that one might."""
    return any((data == ord(character)).any() for data in _raw_bytes(text))


def try_cast(text: pd.Series, to: pa.DataType) -> pd.Series | None:
    """The column parsed quickly as the type `to`, or None unless every cell is plainly of that type."""
    try:
        pa.array(text.iloc[:100]).cast(to)  # a cast that fails is slow, so try a few cells first
        return pa.array(text).cast(to).to_pandas().set_axis(text.index)
    except pa.ArrowInvalid:
        return None


def byte_lengths(values: pd.Series) -> pd.Series:
    """The length of each cell in UTF-8."""
    return pc.binary_length(pa.array(values.astype("str"))).to_pandas().set_axis(values.index)


def _raw_bytes(text: pd.Series) -> Iterator[np.ndarray]:
    """The cells' UTF-8, with that of their neighbours if they are a slice of a longer column."""
    buffers = (chunk.buffers()[2] for chunk in pa.table({"text": pa.array(text)})["text"].chunks)
    return (np.frombuffer(buffer, np.uint8) for buffer in buffers if buffer is not None and buffer.size)


def _normalised(text: str) -> str:
    """Text in Unicode's NFC. It is normalised in pieces, because sorting a run of accents takes quadratic time."""
    pieces = (text[start : start + NORMALISED_AT_ONCE] for start in range(0, len(text), NORMALISED_AT_ONCE))
    return "".join(unicodedata.normalize("NFC", piece) for piece in pieces).strip(INVISIBLE).strip()
