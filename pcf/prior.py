"""What the library and the catalog say about each item, before any measured footprint."""

import numpy as np
import pandas as pd

from greentilt.data.intervals import Z_80
from greentilt.pcf.belief import Belief
from greentilt.pcf.evidence import library_evidence
from greentilt.pcf.library.load import load_library
from greentilt.pcf.lifecycle import read_life_cycle
from greentilt.pcf.mixture import LogMixture
from greentilt.pcf.pooling.pool import Pooled, pool
from greentilt.pcf.reading.readings import Readings
from greentilt.pcf.settings import EstimateSettings
from greentilt.pcf.weights import Arrays, pooling_weights

LIBRARY, UNCLEAR = "library", "category"  # the sources of an estimate with and without a type
MIN_TYPE_PROBABILITY = 0.25  # for an item to be given its likeliest type
RULED_OUT = -2.0  # a log factor from the pooling that no mere difference in size explains
LABEL_SD = 0.25  # in log kg, between a type's model-labelled items and its published figure where it has one
USE_MASS_ELASTICITY = 0.4  # a machine of twice the mass draws far less than twice the energy


def library_belief(
    items: pd.DataFrame, readings: Readings, settings: EstimateSettings, weights: list[Arrays] | None = None
) -> Belief:
    """The belief about a whole catalog, from its table of `catalog.PRODUCT_COLUMNS` and its items' readings.

    `weights` replace those of the shipped pooling.
    """
    library = load_library(settings)
    types, likeliest = library.types, readings.type[:, 0]
    # The pooling must not rule a user's type out by a price or a mass that was only guessed for it.
    measures = {
        "price": items["price"].mask(types["is_price_guessed"].to_numpy()[likeliest]),
        "weight_kg": items["weight_kg"].mask(types["is_mass_guessed"].to_numpy()[likeliest]),
    }
    pooled = _with_label_error(pool(items.assign(**measures), readings, types, weights or pooling_weights()), types)
    pooled, log_mass = _with_users_figures(pooled, items, types)

    best, probability = pooled.readings.type[:, 0], np.exp(pooled.readings.log_probability[:, 0])
    rows = np.where(probability >= MIN_TYPE_PROBABILITY, best, -1)
    # Of goods that come in packs, a dearer or heavier one is a larger pack.
    is_pack = types["pieces"].to_numpy()[best] > 1
    units = np.exp(pooled.readings.log_units[:, 0] + is_pack * pooled.log_factor[:, 0], dtype=float)
    life_cycle = read_life_cycle(items["title"], items["category"], rows, units, np.exp(log_mass), settings)
    mixture = pooled.mixture()
    return Belief(
        LogMixture(mixture.weight, mixture.mean + np.log(life_cycle.factor)[:, None], mixture.sd),
        pd.Series([*types["name"], ""]).iloc[rows].reset_index(drop=True),
        pd.Series([LIBRARY, UNCLEAR]).iloc[(rows < 0).astype(int)].reset_index(drop=True),
        library_evidence(pooled, rows >= 0, types) + pd.Series(life_cycle.note, dtype="str"),
        life_cycle,
    )


def _with_label_error(pooled: Pooled, types: pd.DataFrame) -> Pooled:
    """The pooling knows how far estimates lie from labels, but only those of foods and devices are published."""
    is_published = (types["department"] == "groceries") | types["source"].str.contains("Boavizta")
    label_sd = np.append(np.where(is_published, 0, LABEL_SD), LABEL_SD).astype(np.float32)
    return pooled._replace(sd=np.hypot(pooled.sd, label_sd[pooled.readings.type]))


def _with_users_figures(pooled: Pooled, items: pd.DataFrame, types: pd.DataFrame) -> tuple[Pooled, np.ndarray]:
    """The user's own types and corrections are believed, so the catalog does not overrule them. Also each log mass."""
    readings, weight = pooled.readings, items["weight_kg"].to_numpy(float)[:, None]

    def of_candidates(values: pd.Series) -> np.ndarray:
        return np.append(values.to_numpy(), np.zeros(1, values.dtype))[readings.type]

    has_weight = np.isfinite(weight) & (weight > 0) & ~of_candidates(types["is_mass_guessed"])
    is_own = of_candidates(types["is_own"])
    is_ruled_out = pooled.log_factor <= RULED_OUT
    is_own_figure = is_own & ~is_ruled_out  # unless the price says that it is another thing
    is_fixed = is_own_figure | (has_weight & np.asarray(items.get("weight_is_corrected", False), bool).reshape(-1, 1))
    log_ratio = np.where(has_weight, np.log(np.where(has_weight, weight, 1)) - readings.log_mass, 0)
    has_corrected_type = np.asarray(items.get("product_type", "") != "").reshape(-1, 1)
    log_factor, sd = np.where(has_corrected_type & is_ruled_out, 0, pooled.log_factor), pooled.sd.copy()
    use_share, fixed_ratio = of_candidates(types["use_kg_co2e"] / types["kg_co2e"])[is_fixed], log_ratio[is_fixed]
    with np.errstate(divide="ignore"):
        parts = np.log1p(-use_share) + fixed_ratio, np.log(use_share) + USE_MASS_ELASTICITY * fixed_ratio
    log_factor[is_fixed] = np.logaddexp(*parts)
    sd[is_own] = of_candidates(np.log(types["spread"]) / Z_80)[is_own]
    # A shipping weight or a placeholder is no measure of the contents.
    is_credible = has_weight[:, 0] & (is_fixed[:, 0] | (abs(log_ratio[:, 0]) < 1))
    log_mass = readings.log_mass[:, 0] + np.where(is_credible, log_ratio[:, 0], 0)
    return Pooled(readings, log_factor, sd), log_mass.astype(float)
