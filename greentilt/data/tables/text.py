"""Columns of text. A glance at a column's bytes spares most columns the passes that would change nothing."""

import unicodedata
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

INVISIBLE = "\0\ufeff\u200b"  # padding, a byte-order mark, a space of no width
# Sorting a run of accents takes quadratic time, so longer text is normalised in pieces.
NORMALISED_AT_ONCE = 4096


def tidied(values: pd.Series) -> pd.Series:
    """Trimmed text, with one spelling of each accent, and "" where a cell is absent."""
    text = values.astype("str").fillna("")
    if all(ord("!") <= data.min() and data.max() <= ord("~") for data in _bytes(text)):
        return text
    text = text.str.strip()
    odd = ~pc.ascii_is_printable(pa.array(text)).to_numpy(zero_copy_only=False)
    if odd.any():
        codes, distinct = text[odd].factorize()
        text[odd] = pd.array([_composed(each) for each in distinct], dtype="str").take(codes)
    return text


def may_hold(text: pd.Series, character: str) -> bool:
    """False only if no cell has this ASCII character."""
    return any((data == ord(character)).any() for data in _bytes(text))


def cast_all(text: pd.Series, to: pa.DataType) -> pd.Series | None:
    """The quick way to parse a column that is written plainly throughout. None for any other."""
    try:
        pa.array(text.iloc[:100]).cast(to)  # a cast that fails is slow
        return pa.array(text).cast(to).to_pandas().set_axis(text.index)
    except pa.ArrowInvalid:
        return None


def byte_lengths(values: pd.Series) -> pd.Series:
    return pc.binary_length(pa.array(values.astype("str"))).to_pandas().set_axis(values.index)


def _bytes(text: pd.Series) -> Iterator[np.ndarray]:
    """The cells' UTF-8, with that of their neighbours if they are a slice of a longer column."""
    buffers = (chunk.buffers()[2] for chunk in pa.table({"text": pa.array(text)})["text"].chunks)
    return (np.frombuffer(buffer, np.uint8) for buffer in buffers if buffer is not None and buffer.size)


def _composed(text: str) -> str:
    pieces = (text[start : start + NORMALISED_AT_ONCE] for start in range(0, len(text), NORMALISED_AT_ONCE))
    return "".join(unicodedata.normalize("NFC", piece) for piece in pieces).strip(INVISIBLE).strip()
