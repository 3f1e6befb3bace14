"""Prices with their currencies. Babel knows the signs, and CurrencyConverter the European Central Bank's rates."""

import re
from collections import defaultdict
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from greentilt.data.tables.cells import Cells
from greentilt.data.tables.questions import question
from greentilt.data.tables.settings import ReadSettings
from greentilt.data.tables.values import parse_text, parse_with_units
from greentilt.data.tables.vocabulary import words_of

DOLLARS, NO_CURRENCY = "USD", "XXX"  # ISO 4217
CENTS = {"cent", "cents", "paise", "pence"}
# The bank publishes no rate for these. Each is pegged, at this many to a dollar or a euro.
PEGS = {
    "USD": {"AED": 3.6725, "SAR": 3.75, "QAR": 3.64, "BHD": 0.376, "OMR": 0.3845, "JOD": 0.709, "PAB": 1.0},
    "EUR": {"XOF": 655.957, "XAF": 655.957, "BAM": 1.95583, "BGN": 1.95583},
}
COMMON_SIGNS = {"$": "USD", "US$": "USD", "€": "EUR", "£": "GBP"}


def parse_prices(cells: Cells, column: str) -> tuple[pd.Series, str | None]:
    """A column of prices in the shop's own currency, which is the most common one, and that currency's code.

    A currency is stated by a cell's sign or code, the column `currency`, the header or `read.currency`. The code is
    None if none of them does. A cell that holds no price is NaN.
    """
    if column not in cells.frame:
        return pd.Series(np.nan, cells.frame.index), None
    amounts, signs = parse_with_units(cells, column, lenient=True)
    header = cells.header(column)
    if CENTS.intersection(words_of(cells.unit(column) or header)):
        amounts = amounts / 100
    default = _currency_in_header(header, cells) or cells.settings.currency
    if "currency" not in cells.frame and not (signs != "").any():
        return amounts, default
    written = pd.MultiIndex.from_arrays([signs, parse_text(cells, "currency")])
    rows, pairs = written.factorize()
    codes = [_currency(sign, beside, default, cells, header) for sign, beside in pairs]
    currencies = pd.Series(np.array(codes, object)[rows], amounts.index)
    amounts = amounts.mask(currencies == "?")
    counts = currencies[amounts.notna()].value_counts()
    if counts.empty:
        return amounts, default
    own = str(cells.settings.currency if cells.settings.currency in counts else counts.index[0])
    for other in counts.index.drop(own):
        rate, own_rate = dollars_per_unit(other, cells.settings), dollars_per_unit(own, cells.settings)
        is_other = (currencies == other) & amounts.notna()
        if rate and own_rate:
            cells.count(f"price in {other}, converted to {own}", is_other)
        else:
            cells.count(f"price in {other}, with no rate until read.rates.{own if rate else other} is set", is_other)
        amounts = amounts.mask(is_other, amounts * (rate / own_rate if rate and own_rate else np.nan))
    return amounts, own


def dollars_per_unit(currency: str, settings: ReadSettings) -> float | None:
    """What one unit of a currency is worth, by `read.rates` or the last rate that is installed. None if unknown."""
    if currency in settings.rates:
        return 1 / settings.rates[currency]
    if currency == DOLLARS:
        return 1.0
    for anchor, pegs in PEGS.items():
        if currency in pegs and (rate := dollars_per_unit(anchor, settings)):
            return rate / pegs[currency]
    return _converter().convert(1, currency, DOLLARS) if currency in _converter().currencies else None


@cache
def _converter() -> Any:
    from currency_converter import CurrencyConverter

    return CurrencyConverter(fallback_on_wrong_date=True)  # a rate that is no longer published keeps its last value


def _currency_in_header(header: str, cells: Cells) -> str | None:
    """As in `price_eur` or `Price (£)`."""
    words = [word.upper() for word in words_of(header)[1:]]
    if code := next((word for word in words if len(word) == 3 and word in _current_codes()), None):
        return code
    sign = re.search(r"[^\w\s()\[\]:.,/*#-]", header)
    return _by_sign(sign[0], cells.settings.currency, cells, header) if sign and sign[0] in "$€£¥₹" else None


def _currency(sign: str, beside: str, default: str | None, cells: Cells, header: str) -> str | None:
    """The currency of a cell with this sign and this cell of the column `currency`. It is "?" for an unknown sign."""
    stated = (_by_sign(beside, default, cells, header) if beside else None) or default
    return (_by_sign(sign, stated, cells, header) or "?") if sign else stated


def _by_sign(written: str, stated: str | None, cells: Cells, header: str) -> str | None:
    """The currency of a code or a sign. Of several that share the sign, the one that is `stated` elsewhere."""
    sign = written.replace(" ", "")
    if sign in COMMON_SIGNS and stated in (None, COMMON_SIGNS[sign]):
        return COMMON_SIGNS[sign]
    if (code := sign.strip("$€£¥").upper()) in _current_codes():
        return code
    if len(sign) > 5:
        return None
    usual = COMMON_SIGNS.get(sign) or _english_signs().get(sign)
    if usual and stated in (None, usual):
        return usual
    sharing = _home_signs().get(sign.casefold().rstrip("."), set())
    if stated in sharing:
        return stated
    if usual or len(sharing) < 2:
        return usual or next(iter(sharing), None)
    text = f"{cells.source}: is {written!r} in the column {header!r} {' or '.join(sorted(sharing))}?"
    raise question(text, "currency", min(sharing))


@cache
def _territories() -> dict[str, str]:
    """Each territory's currency today."""
    from babel.core import get_global

    periods = get_global("territory_currencies")
    return {
        territory: code
        for territory, history in periods.items()
        for code, _, until, is_tender in history
        if is_tender and until is None
    }


@cache
def _current_codes() -> frozenset[str]:
    return frozenset({*_territories().values(), *PEGS["EUR"], "CNY", "USD"})


@cache
def _english_signs() -> dict[str, str]:
    from babel import Locale

    return {sign: code for code, sign in Locale("en").currency_symbols.items()}


@cache
def _home_signs() -> dict[str, set[str]]:
    """The currencies that each sign stands for where they are at home, such as "kr" in Sweden and Norway."""
    from babel import Locale, UnknownLocaleError

    signs = defaultdict(set, {"rs": {"INR"}, "euro": {"EUR"}, "円": {"JPY"}, "元": {"CNY"}, "tl": {"TRY"}})
    for territory, code in _territories().items():
        try:
            sign = Locale.parse(f"und_{territory}").currency_symbols.get(code, code)
        except UnknownLocaleError, ValueError:
            continue
        signs[sign.replace("\uffe5", "¥").casefold().strip("\u200f.")].add(code)
    return dict(signs)
