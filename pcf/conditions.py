"""How much a product's stated condition and efficiency change its making and its use."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from greentilt.pcf import condition_words as words
from greentilt.pcf.footprints import Floats
from greentilt.pcf.library.load import Library, split_list

UNSTATED_RECYCLED_SHARE = 0.7  # of a product that is called recycled without a percentage


class Claims(NamedTuple):
    """For each item, the factors on its making and its use, and the texts that name their causes, or ""."""

    making_factor: Floats
    making_cause: np.ndarray
    use_factor: Floats
    use_cause: np.ndarray


def read_claims(titles: pa.Array, categories: pa.Array, rows: np.ndarray, library: Library) -> Claims:
    """The claims in the items' titles. A category such as "Refurbished laptops" counts for the making too.

    Claims do not add up: a product that is not new gains nothing by being recycled, and only one of a heat pump, an
    energy class and an Energy Star label counts.
    """
    positions, texts = words.possible_claims(titles)
    distinct = categories.dictionary_encode()
    making = _making_claims(*words.possible_claims(distinct.dictionary), len(distinct.dictionary))
    in_category = [values[distinct.indices.to_numpy()] for values in making]
    in_title = _making_claims(positions, texts, len(rows))
    condition, share = (np.where(in_title[0] != "", *pair) for pair in zip(in_title, in_category, strict=True))
    making_factor, making_cause = _looked_up(condition, rows, library)

    use_factor, use_cause = np.ones(len(rows)), np.full(len(rows), "", object)
    draws_energy = (rows[positions] >= 0) & (library.types["use_kg_co2e"].to_numpy()[rows[positions]] > 0)
    powered = positions[draws_energy]
    use_factor[powered], use_cause[powered] = _efficiency(texts.filter(draws_energy), rows[powered], library)
    return Claims(1 - share * (1 - making_factor), making_cause, use_factor, use_cause)


def _making_claims(positions: np.ndarray, texts: pa.Array, count: int) -> tuple[np.ndarray, Floats]:
    """Each text's condition or "", and the share of the product that it holds for."""
    patterns = words.CONDITIONS | {"recycled": f"{words.RECYCLED}|{words.RECYCLED_COMPOUND}"}
    found = np.select([words.contains(texts, rf"\b(?:{each})") for each in patterns.values()], list(patterns), "")
    condition, share = np.full(count, "", object), np.ones(count)
    condition[positions] = found
    is_recycled = found == "recycled"
    stated = words.number_in(texts.filter(is_recycled), words.RECYCLED_PERCENT) / 100
    share[positions[is_recycled]] = np.where(stated <= 1, stated, UNSTATED_RECYCLED_SHARE)
    return condition, share


def _efficiency(texts: pa.Array, rows: np.ndarray, library: Library) -> tuple[Floats, np.ndarray]:
    """The factor on use and its cause. A heat pump counts first, where the type may have one or not."""
    letters = words.energy_classes(texts, (library.types["department"] == "appliances").to_numpy()[rows])
    classes = pc.binary_join_element_wise("energy class", letters, " ").to_numpy(zero_copy_only=False)
    label = np.where(words.contains(texts, words.ENERGY_STAR), "Energy Star", "")
    factor, cause = _looked_up(np.where(words.contains(letters, "."), classes, label), rows, library)
    pump_factor, pump_cause = _looked_up(
        np.where(words.contains(texts, words.HEAT_PUMP), "heat pump", ""), rows, library
    )
    return np.where(pump_cause != "", pump_factor, factor), np.where(pump_cause != "", pump_cause, cause)


def _looked_up(conditions: np.ndarray, rows: np.ndarray, library: Library) -> tuple[Floats, np.ndarray]:
    """The factor of the first row of `conditions.csv` that fits each item, and its cause with its origin."""
    factor, cause = np.ones(len(rows)), np.full(len(rows), "", object)
    codes, stated = pd.factorize(conditions)
    table, types = library.conditions, library.types
    for condition, applies_to, value, source in table[table["condition"].isin(stated)].to_numpy()[::-1]:
        fits = codes == list(stated).index(condition)
        if names := split_list(applies_to):
            covered = types[["department", "group", "material", "name"]].isin(names).any(axis=1).to_numpy()
            fits &= (rows >= 0) & covered[rows]
        factor[fits], cause[fits] = value, "" if value == 1 else f"{condition} ({source or 'model-labelled'})"
    return factor, cause
