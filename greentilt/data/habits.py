"""Decides from a log how its shop works: whether it has baskets, whether people buy again, and what a view is worth."""

from dataclasses import replace

import numpy as np
import pandas as pd

from greentilt.data.events import Events, starts_run
from greentilt.data.log import pair_codes
from greentilt.data.settings import DataSettings

SHARED_TIMES = 0.1  # of the lines, from which shared times are taken for baskets
REPEATS = 0.05  # of a shopper's later purchases, from which people are taken to buy again
FEWEST_REPEATS = 10  # fewer may be slips
BASKETS_TO_SPLIT = 3  # one each for training, validation and test
FEWEST_REGULARS, REGULARS_SHARE = 30, 0.05  # shoppers with so many orders


def decide_habits(interactions: pd.DataFrame, events: Events, settings: DataSettings) -> tuple[DataSettings, list[str]]:
    """Fill in the settings that are left to the data.

    Args:
        interactions: The frame of `read_interactions`.
        events: Its lines, in baskets.
        settings: The user's. What they set is kept.

    Returns:
        The settings with `purchases_only`, `mask_seen` and `baskets`, and a sentence for each that was turned from what
        a plain log of ratings gets.
    """
    decided: dict[str, bool] = {}
    sentences = []
    if (purchases_only := settings.purchases_only) is None:
        decided["purchases_only"] = purchases_only = bool(events.purchased.all()) or _has_regulars(events)
        if not purchases_only:
            sentences.append("Few shoppers have three orders, so views count too (data.purchases_only: false).")
        elif views := int((~events.purchased).sum()):
            sentences.append(
                f"Only purchases are held out, not the {views:,} other events (data.purchases_only: true)."
            )
    all_alike = replace(events, purchased=np.ones(len(events), bool))
    real = events if events.purchased.any() else all_alike  # to look at an item again is not to buy it again
    repeats = _repeat_share(real.where(real.by_shoppers))
    events = events if purchases_only else all_alike
    if settings.mask_seen is None:
        decided["mask_seen"] = repeats < REPEATS
        if repeats >= REPEATS:
            sentences.append(
                f"{repeats:.0%} of a shopper's later purchases are repeats, so repeats are kept and recommended "
                "(data.mask_seen: false)."
            )
    if settings.baskets is None:
        evidence = _basket_evidence(interactions, events.where(events.by_shoppers), repeats >= REPEATS)
        decided["baskets"] = evidence is not None
        if evidence:
            sentences.append(f"{evidence}, so whole orders are held out (data.baskets: true).")
    return settings.model_copy(update=decided), sentences


def _orders_by_user(events: Events) -> np.ndarray:
    bought = events.where(events.by_shoppers)
    return np.bincount(bought.users[starts_run(bought.baskets)])


def _has_regulars(events: Events) -> bool:
    """Whether enough shoppers have orders for training, validation and test. In a small log, a share of them is."""
    regulars = (_orders_by_user(events) >= BASKETS_TO_SPLIT).sum()
    return bool(regulars >= np.clip(REGULARS_SHARE * (events.users.max() + 1), 1, FEWEST_REGULARS))


def _repeat_share(bought: Events) -> float:
    """Of the purchases after a shopper's first basket, the share that they had bought in an earlier one.

    It is a mean over shoppers, so that one bot cannot decide it.
    """
    pairs = pair_codes(bought.users, bought.items)
    if np.diff(np.sort(pairs)).all():
        return 0.0
    baskets = pd.Series(bought.baskets)
    is_later = baskets > baskets.groupby(bought.users).transform("first")
    is_repeat = baskets > baskets.groupby(pairs).transform("first")
    if is_repeat.sum() < FEWEST_REPEATS:
        return 0.0
    return float(is_repeat[is_later].groupby(bought.users[is_later]).mean().mean())


def _basket_evidence(interactions: pd.DataFrame, bought: Events, buys_again: bool) -> str | None:
    """Why the log is taken to have baskets, as the start of a sentence. None if it has none."""
    if "order_id" in interactions and (interactions["order_id"] != "").any():
        return "The lines have order ids"
    if "timestamp" not in interactions or "rating" in interactions:  # people write several reviews at one sitting
        return None
    times = interactions["timestamp"]
    is_exact = times.dtype.kind == "M" and times.dt.time.iloc[:: max(len(times) // 1000, 1)].nunique() > 2
    are_order_lines = buys_again or "price" in interactions or "quantity" in interactions
    if not (is_exact or are_order_lines) or _orders_by_user(bought).max(initial=0) < BASKETS_TO_SPLIT:
        return None
    shared = (np.bincount(bought.baskets)[bought.baskets] > 1).mean()
    return f"{shared:.0%} of the lines share their shopper and time with another" if shared >= SHARED_TIMES else None
