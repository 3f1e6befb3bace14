"""The line that says what an estimate rests on. It is put together for a whole catalog at once."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from greentilt.data.footprints import format_kg
from greentilt.pcf.pooling.pool import Pooled

RUNNER_UP_PROBABILITY = 0.1  # for the second type to be named


def library_evidence(pooled: Pooled, is_typed: np.ndarray, types: pd.DataFrame) -> pd.Series:
    """For each item its likeliest type, that type's footprint and origin, each scaling and the runner-up."""
    readings, kg = pooled.readings, types["kg_co2e"].to_numpy()
    origins = np.select(
        [types["is_own"], types["source"] != ""], ["your own type", "published anchor"], "model-labelled"
    )
    typical = [f"typically {format_kg(each)} ({origin})" for each, origin in zip(kg, origins, strict=True)]
    first, second = (_texts(types["name"].tolist(), rows) for rows in readings.type[:, :2].T)
    probability = np.exp(readings.log_probability[:, :2])
    percents = [f" ({percent}%)" for percent in range(101)]
    first_percent, second_percent = (_texts(percents, np.rint(100 * each).astype(int)) for each in probability.T)
    typed = _joined(
        *(first, first_percent, ", ", _texts(typical, readings.type[:, 0])),
        _factors(readings.log_kg[:, 0] - np.log(kg)[readings.type[:, 0]], "the title's size, count or material"),
        _factors(pooled.log_factor[:, 0], "weight, price and the shop's other items"),
        pc.if_else(probability[:, 1] >= RUNNER_UP_PROBABILITY, _joined("; or ", second, second_percent), ""),
    )
    untyped = _joined("no clear type; typical of similar goods, such as ", first, " and ", second)
    return pc.if_else(is_typed, typed, untyped).to_pandas()


def _factors(log_factor: np.ndarray, cause: str) -> pa.Array:
    """Such as "; x2.1 for weight", or nothing for a factor near 1. Each distinct factor is formatted once."""
    steps, step = np.unique(np.rint(log_factor * 100), return_inverse=True)
    factors = (np.format_float_positional(each, 2, fractional=False, trim="-") for each in np.exp(steps / 100))
    return _texts(
        [f"; x{factor} for {cause}" if abs(at) > 5 else "" for at, factor in zip(steps, factors, strict=True)], step
    )


def _texts(texts: list[str], rows: np.ndarray) -> pa.Array:
    return pa.array(texts, pa.string()).take(rows)


def _joined(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")
