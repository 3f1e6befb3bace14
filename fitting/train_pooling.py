"""Fits the pooling on readings of shops that the reader had not seen, so that it learns the reader's real mistakes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch.nn.functional import nll_loss

from greentilt.pcf.pooling.context import catalog_context
from greentilt.pcf.pooling.network import Context, weigh
from greentilt.pcf.reading.readings import CANDIDATES, Readings
from greentilt.pcf.weights import Arrays

MEMBERS, WIDTHS = 4, (32, 24)
STEPS, BATCH, RATE, DECAY = 3000, 512, 5e-3, 0.05
TYPE_WEIGHT = 0.5  # of naming the labelled type, beside finding its footprint
DOUBT_COST = 0.015  # of overruling the reader, since the shipped one has seen half as many shops again as these
OUTLIER_SHARE, OUTLIER_SD = 0.01, 3.0  # labels that are slips
HEAVY_KG, MISREAD_SHARE = 20.0, 0.012
DRAWS = 7  # versions of each shop
MOST_ITEMS = 1500  # labelled ones in one version


class Shop(NamedTuple):
    """A catalog with its readings, and those of its titles alone."""

    items: pd.DataFrame
    readings: Readings
    of_titles: Readings


class Cases(NamedTuple):
    """Labelled items in their context, one row each."""

    of_item: np.ndarray
    of_candidate: np.ndarray
    gaps: np.ndarray
    ceiling: np.ndarray
    log_probability: np.ndarray
    log_kg: np.ndarray
    true_slot: np.ndarray  # the candidate that is the labelled type, or else the last
    true_log_kg: np.ndarray
    chance: np.ndarray
    fold: np.ndarray


def cases_of(shops: list[Shop], types: pd.DataFrame) -> Cases:
    random = np.random.default_rng(0)
    everything = Readings(*map(np.concatenate, zip(*(shop.of_titles for shop in shops), strict=True)))
    heavy, parts = everything.take(everything.log_kg[:, 0] > np.log(HEAVY_KG)), []
    for shop in shops:
        labelled = shop.items["label_kg_co2e"].notna().sum()
        for items, readings, share in _versions(shop, heavy, random):
            rows = random.permutation(np.flatnonzero(items["label_kg_co2e"].notna()))[:MOST_ITEMS]
            context = [values[rows] for values in catalog_context(items, readings, types)]
            items, readings = items.iloc[rows], readings.take(rows)
            is_true = readings.type == pd.Index(types["name"]).get_indexer(items["label_type"])[:, None]
            slot = np.where(is_true.any(axis=1), is_true.argmax(axis=1), CANDIDATES)
            chance = np.full(len(rows), share * np.sqrt(labelled) / len(rows) * (2 if items["is_real"].any() else 1))
            labels = slot, np.log(items["label_kg_co2e"].to_numpy(np.float32)), chance, items["fold"].to_numpy()
            parts.append((*context, readings.log_probability, readings.log_kg, *labels))
    return Cases(*(np.ascontiguousarray(np.concatenate(each)) for each in zip(*parts, strict=True)))


def _versions(
    shop: Shop, heavy: Readings, random: np.random.Generator
) -> Iterator[tuple[pd.DataFrame, Readings, float]]:
    """The shop as other exports might have it: with other columns, with placeholders, or with only a few items."""
    yield shop.items, shop.readings, 1.5
    for _ in range(DRAWS):
        items, readings, size = shop.items, shop.readings, len(shop.items)
        if random.random() < 0.3:
            items, readings = items.assign(category="", brand=""), shop.of_titles
        level = np.exp(random.normal(0, 0.3) + random.choice([0, 4.6, -3], p=[0.92, 0.06, 0.02]))
        price = items["price"] * level * np.exp(random.normal(0, 0.15, size))
        noise = np.exp(random.normal(random.uniform(0, 0.3), random.uniform(0.05, 0.4), size))
        weight = (items["label_mass_kg"] * noise).where(random.random(size) > 0.005, np.exp(random.normal(-1, 2, size)))
        placeholder = np.exp(random.normal(0, 1.5))
        prices, weights = [price, np.nan, price.where(random.random(size) < 0.5, 1.0)], [np.nan, weight, placeholder]
        items = items.assign(
            price=prices[random.choice(3, p=[0.72, 0.25, 0.03])],
            weight_kg=weights[random.choice(3, p=[0.6, 0.37, 0.03])],
        )
        readings = _with_misreadings(items, readings, heavy, random)
        if random.random() < 0.75:
            yield items, readings, 1.0
            continue
        labelled = random.permutation(np.flatnonzero(items["label_kg_co2e"].notna()))
        items = items.assign(price=items["price"] / level)
        for rows in np.split(labelled, [1, 2, 3, 5, 8, 14, 26])[:-1]:
            if len(rows):
                yield items.iloc[rows], readings.take(rows), len(rows) / 26


def _with_misreadings(
    items: pd.DataFrame, readings: Readings, heavy: Readings, random: np.random.Generator
) -> Readings:
    """A few light items with a price or weight are read as heavy ones. Such cases are rare, and matter most."""
    is_misread = (random.random(len(readings.type)) < MISREAD_SHARE) & (readings.log_kg[:, 0] < np.log(HEAVY_KG / 4))
    is_misread &= items[["price", "weight_kg"]].notna().any(axis=1).to_numpy()
    wrong = heavy.take(random.integers(len(heavy.type), size=len(is_misread)))
    return Readings(*(np.where(is_misread[:, None], *pair) for pair in zip(wrong, readings, strict=True)))


def train_pooling(cases: Cases, held_out: int | None = None) -> list[Arrays]:
    """The weights of several networks, without the fold `held_out`."""
    return [_train_member(cases, held_out, seed) for seed in range(MEMBERS)]


def _train_member(cases: Cases, held_out: int | None, seed: int) -> Arrays:
    """The weights that make the labels most likely."""
    torch.manual_seed(seed)
    first, second = WIDTHS
    shapes = {"item": (cases.of_item.shape[-1], first), "candidate": (cases.of_candidate.shape[-1], first)}
    shapes |= {"hidden": (first, second), "output": (second, 2 + cases.gaps.shape[-1])}
    weights = {name: torch.randn(shape) * 0.7 / shape[0] ** 0.5 for name, shape in shapes.items()}
    weights |= {f"{name}.bias": torch.zeros(shape[1]) for name, shape in shapes.items()}
    weights["output.bias"][1:] = -1
    weights["output.bias"][2:4] = torch.tensor([-0.4, 0.6])  # price, and above all weight, count from the start
    optimizer = torch.optim.AdamW([values.requires_grad_() for values in weights.values()], weight_decay=DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, RATE, STEPS, pct_start=0.1)
    chance = torch.tensor(cases.chance * (cases.fold != held_out))
    tensors = list(map(torch.from_numpy, cases))
    for rows in torch.multinomial(chance, STEPS * BATCH, replacement=True).view(STEPS, -1):
        *context, log_probability, log_kg, slot, truth, _, _ = (values[rows] for values in tensors)
        verdict = weigh(torch, [weights], Context(*context))
        log_weight = (log_probability + verdict.log_odds).log_softmax(1)
        error = (truth[:, None] - log_kg - verdict.log_factor) / verdict.sd
        joint = log_weight - error**2 / 2 - verdict.sd.log()
        floor = torch.tensor(OUTLIER_SHARE / OUTLIER_SD).log()
        # The labelled type's own candidate must fit too, or a wrong one could stand in for it.
        named = nll_loss(torch.logaddexp(joint, log_weight + floor), slot)
        optimizer.zero_grad()
        doubt = DOUBT_COST * verdict.log_odds.var(1).mean()
        (TYPE_WEIGHT * named - torch.logaddexp(joint.logsumexp(1), floor).mean() + doubt).backward()
        optimizer.step()
        schedule.step()
    return {name: values.detach().numpy() for name, values in weights.items()}
