"""What an item's price and weight, and the other items of its shop, category and brand, say about its candidates.

Every statistic of a group leaves the item itself out, and the variants of one product count as one item. Otherwise a
misreading would be its own best evidence.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from greentilt.pcf.pooling.network import Context
from greentilt.pcf.reading.readings import NO_TYPE, Readings
from greentilt.pcf.reading.types import type_facts
from greentilt.pcf.threads import in_threads

LEVELS = ("department", "shelf", "name")  # how closely another item's type matches a candidate
PRIOR_ITEMS = 0.5  # imagined items that agree with an item's own reading
PRICE_LEVEL_ITEMS = 3.0  # imagined items at the library's prices
MAX_GAP = 7.0  # in log units
BARGAIN_GAP = 2.0  # an item that costs or weighs still less than its candidate must be a smaller thing
PLACEHOLDER_SHARE = 0.15  # of the items; a price or weight that so many have rules nothing out
COUNTED_CANDIDATES = 3
PEER_GAPS = [3, 5]  # the gaps to the mean footprints of the shop's and of the category's other items


class Group(NamedTuple):
    """A division of the catalog."""

    code: np.ndarray  # (items,) each item's group, from 0
    variant: np.ndarray  # (items,) the same for the variants of one product in one group
    vote: np.ndarray  # (items,) its weight there; 0 if it has no group
    own_vote: np.ndarray  # (items,) that of the item with its variants

    @classmethod
    def of(cls, texts: pd.Series | None, family: np.ndarray) -> Group:
        """The items that have the same text, or else the whole shop."""
        if texts is None:
            code, is_member = np.zeros(len(family), np.int64), np.ones(len(family), np.float32)
        else:
            code, is_member = pd.factorize(texts)[0], (texts != "").to_numpy(np.float32)
        variant = pd.factorize(code * len(family) + family)[0]
        return cls(code, variant, is_member / np.bincount(variant)[variant], is_member)

    def sum_of_others(self, values: np.ndarray) -> np.ndarray:
        votes = self.vote * values
        return (
            np.bincount(self.code, votes)[self.code] - np.bincount(self.variant, votes)[self.variant]
        ) * self.own_vote

    def mean_of_others(self, values: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The others' weighted mean and standard deviation, and a certainty below 1 that grows with their number."""
        count = np.maximum(self.sum_of_others(weight), 0) + 1e-9
        has_others = count > 0.1
        mean = np.where(has_others, self.sum_of_others(weight * values) / count, 0)
        variance = np.maximum(self.sum_of_others(weight * values**2) - count * mean**2, 0) * has_others
        sd = np.sqrt((variance + PRIOR_ITEMS) / (count + PRIOR_ITEMS)).clip(max=3)
        return mean.astype(np.float32), sd, has_others * count / (count + 2)


def catalog_context(items: pd.DataFrame, readings: Readings, types: pd.DataFrame) -> Context:
    """The pooling network's inputs.

    Args:
        items: The whole catalog, with the columns `category`, `brand`, `price` and `weight_kg`.
        readings: Of those items.
        types: The library's.
    """
    family = pd.factorize(readings.family[:, 0])[0]
    shop, category, brand = (Group.of(texts, family) for texts in (None, items["category"], items["brand"]))
    probability = np.exp(readings.log_probability)
    certainty, log_kg = probability.max(axis=1), readings.log_kg
    own_log_kg = (probability * log_kg).sum(axis=1)
    is_untyped = readings.type == NO_TYPE

    has_price, log_price = _logarithms(items["price"])
    has_weight, log_weight = _logarithms(items["weight_kg"])
    raw_gap = (log_price[:, None] - readings.log_price) * has_price[:, None]
    price_level = _level(raw_gap[:, 0], shop.vote * has_price * certainty)
    price_gap = ((raw_gap - price_level) * has_price[:, None]).clip(-MAX_GAP, MAX_GAP)
    weight_gap = ((log_weight[:, None] - readings.log_mass) * has_weight[:, None]).clip(-MAX_GAP, MAX_GAP)
    own_price_gap, own_weight_gap = ((probability * gap).sum(axis=1).clip(-2.5, 2.5) for gap in (price_gap, weight_gap))

    # An item whose price belies its reading says little about the others.
    trust = certainty / (1 + (price_gap[:, 0] / 1.5) ** 4)
    of_item = [has_price, has_weight, certainty, price_level * has_price / 2, _log_count(shop), _log_count(category)]
    repeats = _repeats(log_price, has_price * shop.vote), _repeats(log_weight, has_weight * shop.vote)
    of_item += [_log_count(brand), *repeats]
    gaps_that_count = (
        np.where(share[:, None] < PLACEHOLDER_SHARE, gap, 0)
        for share, gap in zip(repeats, (price_gap, weight_gap), strict=True)
    )
    shortfall = np.minimum(*gaps_that_count) + BARGAIN_GAP
    ceiling = np.where(shortfall < 0, 1.6 * shortfall, 10 * shortfall)
    gaps = [price_gap, weight_gap, log_kg[:, -1:] - log_kg]
    for group in (shop, category):
        mean_kg, sd_kg, sure_of_kg = group.mean_of_others(own_log_kg, trust)
        intensity, sd_intensity, sure = group.mean_of_others(own_log_kg - log_price, trust * has_price)
        mean_gap, sd_gap, _ = group.mean_of_others(own_price_gap, certainty * has_price)
        sure = sure * has_price
        of_item += [sd_kg, sure_of_kg, sd_intensity, sure, sd_gap, mean_gap * sure]
        gaps += [
            (mean_kg[:, None] - log_kg) * (sure_of_kg > 0)[:, None],
            ((intensity + log_price)[:, None] - log_kg) * (sure > 0)[:, None],
        ]
    mean_gap, sd_gap, sure = shop.mean_of_others(own_weight_gap, certainty * has_weight)
    of_item += [mean_gap * sure * has_weight, sd_gap * has_weight]

    gaps.append(np.broadcast_to(price_level.clip(-1, 1) * has_price[:, None], log_kg.shape))  # cheap shops sell small
    gaps = [gap.clip(-MAX_GAP, MAX_GAP) for gap in gaps]
    of_candidate = [readings.log_probability.clip(min=-12) / 4, probability, is_untyped, log_kg / 3]
    of_candidate += [readings.named_share, readings.named_share > 0]
    of_candidate += [gap / 2 for gap in gaps] + [abs(gap) / 2 for gap in gaps]
    kinds = {level: np.append(pd.factorize(types[level])[0], len(types))[readings.type] for level in LEVELS}
    pairs = [
        (group, kinds[level])
        for level in LEVELS
        for group in ([shop, category, brand] if level == "shelf" else [shop, category])
    ]
    trusted = probability * trust[:, None]
    of_candidate += in_threads(lambda pair: _log_share(*pair, trusted) * ~is_untyped, pairs)
    of_candidate += [facts[readings.type] for facts in np.pad(type_facts(types)[:, [2, 4, 5, 6]], ((0, 1), (0, 0))).T]
    return Context._make([*in_threads(_as_features, [of_item, of_candidate, gaps]), ceiling])


def _as_features(arrays: list[np.ndarray]) -> np.ndarray:
    """The arrays along a last axis. Stacking them there directly would write to memory out of order."""
    return np.moveaxis(np.stack(arrays, dtype=np.float32), 0, -1)


def _logarithms(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Which values are known, and their logarithms, with 0 for the others."""
    values = column.to_numpy(float)
    is_known = np.isfinite(values) & (values > 0)
    return is_known, np.log(np.where(is_known, values, 1)).astype(np.float32)


def _level(gaps: np.ndarray, weight: np.ndarray) -> np.float32:
    """How much dearer the shop is than its titles suggest: a weighted median, which a few items cannot move."""
    values, weights = np.append(gaps, 0), np.append(weight, PRICE_LEVEL_ITEMS)
    return np.float32(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def _repeats(values: np.ndarray, vote: np.ndarray) -> np.ndarray:
    """The share of the other products with the very same value. A placeholder has a high one."""
    code = pd.factorize(values)[0]
    return (vote > 0) * np.maximum(np.bincount(code, vote)[code] - 1, 0) / (vote.sum() + 3)


def _log_count(group: Group) -> np.ndarray:
    return np.log1p(group.sum_of_others(np.ones(len(group.code))).clip(0, 1000)) / 3


def _log_share(group: Group, kinds: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """How common each candidate's kind is among the other items of the group, (items, candidates).

    It is 0 where there are no others, and negative where the others are of other kinds.
    """
    cell = group.code[:, None] * (kinds.max() + 1) + kinds
    if cell.max() > 2 * cell.size:  # most cells are empty, and must take no memory
        cell = pd.factorize(cell.ravel())[0].reshape(cell.shape)
    counted = weight[:, :COUNTED_CANDIDATES]
    total = np.bincount(cell[:, :COUNTED_CANDIDATES].ravel(), (counted * group.vote[:, None]).ravel(), cell.max() + 1)
    own = sum((kinds == kinds[:, [slot]]) * counted[:, [slot]] for slot in range(COUNTED_CANDIDATES))
    others = np.maximum(total.astype(np.float32)[cell] - own, 0)
    count = np.maximum(group.sum_of_others(counted.sum(axis=1)), 0).astype(np.float32)[:, None]
    return np.log((others + PRIOR_ITEMS) / (count + PRIOR_ITEMS)).clip(-7, 0) / 3 * group.own_vote[:, None]
