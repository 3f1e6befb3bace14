"""How much less a substitute emits than an item, and what that gap rests on."""

import numpy as np
import pandas as pd

from greentilt.data.footprints import CATEGORY_CORRECTION, OWN, STAND_INS
from greentilt.data.intervals import Z_95
from greentilt.data.log import Ragged, pair_codes
from greentilt.evaluation.footprint_errors import FootprintErrorModel
from greentilt.serving.substitutes.evidence import greener_versions
from greentilt.serving.substitutes.products import Products

NOT_OF_THE_ITEM = *STAND_INS, CATEGORY_CORRECTION, "category"  # sources that give the figure of other goods
LEAST_KG, LEAST_SHARE = 0.01, 0.1
LEAST_ESTIMATED_SHARE = 0.25  # words that should change nothing can move an estimate so far
VARIANTS = 0.5  # the cosine of two titles from which they name one product in two designs
NARROW_SD = 0.3  # of a gap in log scale. Estimates from titles alone have about twice that
CHEAPER = 0.9  # of the price
RIVALS, GIVEN, VERSION, MATERIAL, ESTIMATES = "rivals", "given", "version", "material", "estimates"


def greener_pairs(footprints: pd.DataFrame, products: Products, a: np.ndarray, b: np.ndarray) -> pd.DataFrame:
    """The pairs in which the substitute `b` is greener than the item `a`, indexed by their place among all pairs.

    Returns:
        `item` and `other`; `kg` and `other_kg`, both for the service that one unit of the item gives; `beyond_error`;
        and the gap's `cause`, with the `version` that the substitute is.
    """
    kg, other_kg, other_at_most = _for_same_service(footprints, products, a, b)
    sd = _gap_sd(FootprintErrorModel.of(footprints), a, b)
    beyond_error = other_at_most * np.exp(Z_95 * sd) < kg
    is_own, is_known = (footprints["source"] == OWN).to_numpy(), ~footprints["source"].isin(NOT_OF_THE_ITEM).to_numpy()
    versions, materials = greener_versions(footprints), products.materials
    causes = {
        RIVALS: products.are_rivals(a, b),
        GIVEN: is_own[a] & is_own[b],
        VERSION: (versions[a] == "") & (versions[b] != ""),
        MATERIAL: (materials[a] != "") & (materials[b] != "") & (materials[a] != materials[b]),
    }
    cause = np.select(list(causes.values()), list(causes), ESTIMATES)
    least = np.maximum(
        np.where(np.isin(cause, [MATERIAL, ESTIMATES]), LEAST_ESTIMATED_SHARE, LEAST_SHARE) * kg, LEAST_KG
    )
    is_greener = is_known[a] & is_known[b] & (kg - other_at_most >= least)
    is_understood = is_own | ~products.is_doubtful
    is_greener &= is_understood[a] & is_understood[b]
    # Goods sold by contents get one figure per kg from their type, so their gap is one of pack size or of nothing.
    by_piece = (footprints["service"] != "1 kg").to_numpy()
    is_measured_gap = beyond_error & (is_own[a] | is_own[b])
    is_greener &= (cause != ESTIMATES) | is_measured_gap | by_piece[a] & by_piece[b]
    is_shown = is_measured_gap | beyond_error & (sd < NARROW_SD)
    guessed = np.flatnonzero(is_greener & (cause == ESTIMATES) & ~is_shown)
    is_greener[guessed] = _could_differ(products, a[guessed], b[guessed])
    columns = {"item": a, "other": b, "kg": kg, "other_kg": other_kg, "beyond_error": beyond_error}
    return pd.DataFrame(columns | {"cause": cause, "version": versions[b]})[is_greener]


def _for_same_service(
    footprints: pd.DataFrame, products: Products, a: np.ndarray, b: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The kg of one unit of `a`, that of as much of `b`, and the most that this is by any reading of the packs."""
    kg, upkeep = footprints["kg_expected"].to_numpy(), footprints["kg_upkeep"].fillna(0).to_numpy()
    is_own, rivals, contents = (footprints["source"] == OWN).to_numpy(), products.are_rivals(a, b), products.contents
    by_estimate = np.where(products.families[a] == products.families[b], products.services[a] / products.services[b], 1)
    by_titles = products.pieces[a] / products.pieces[b] * np.nan_to_num(contents[a] / contents[b], nan=1)
    services = np.where(rivals, products.services[a], 0)  # the upkeep of two things of one type is the same
    other_kg = kg[b] * np.where(rivals, by_estimate, by_titles) + upkeep[b] * services
    at_most = np.where(rivals | is_own[a] & is_own[b], other_kg, kg[b] * np.fmax(np.maximum(by_titles, 1), by_estimate))
    return kg[a] + upkeep[a] * services, other_kg, at_most


def _gap_sd(errors: FootprintErrorModel, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The standard deviation of the error in log(kg[a] / kg[b]). What the two share cancels."""
    of_a, of_b = errors.type_sd[a], errors.type_sd[b]
    of_types = np.where(errors.types[a] == errors.types[b], (of_a - of_b) ** 2, of_a**2 + of_b**2)
    common = ((errors.common_sd[:, a] - errors.common_sd[:, b]) ** 2).sum(axis=0)
    return np.sqrt(errors.own_sd[a] ** 2 + errors.own_sd[b] ** 2 + of_types + common)


def _could_differ(products: Products, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Whether a gap without a named cause could be real. Two shades of one polish differ only in their estimates."""
    titles = products.words[a]
    are_variants = titles.multiply(products.words[b]).sum(axis=1) >= VARIANTS
    are_variants |= products.lines[a] == products.lines[b]
    may_be_smaller = (np.isnan(products.sizes[a]) != np.isnan(products.sizes[b])).any(axis=1)
    heads = pair_codes(np.arange(len(a)), products.heads[b])
    may_be_other = ~np.isin(heads, Ragged(titles.indptr, titles.indices).pairs)  # its name is not in the item's title
    price_agrees = (products.prices[b] <= CHEAPER * products.prices[a]) | np.isnan(products.prices).all()
    return price_agrees & ~(are_variants | may_be_smaller | may_be_other)
