"""From stored replies to footprints: parse, guard, clamp, and count what fell back."""

from collections import Counter

import numpy as np
import pandas as pd

from greentilt.data.footprints import format_kg
from greentilt.errors import JobError
from greentilt.pcf.footprints import footprint_table
from greentilt.pcf.llm.guard import rejection_cause
from greentilt.pcf.llm.parse import parse_reply
from greentilt.pcf.llm.prompts import describe
from greentilt.pcf.llm.settings import LlmSettings

_LARGER_MODEL = "choose a stronger estimate.llm.model"
_REMEDIES = {
    "generator error": "read the stored replies, whose text gives each error",
    "cut off": "raise estimate.llm.reasoning_tokens, or " + _LARGER_MODEL,
    "no description": "give the items titles",
    "at the floor": "lower estimate.llm.min_kg if the products are that small, or " + _LARGER_MODEL,
    "steered by the text": "remove carbon claims and instructions from the items' text",
    "implausibly low": "use a reference closer to the catalog, or raise estimate.llm.max_factor_below",
}


def read_answers(
    items: pd.DataFrame,
    replies: pd.DataFrame,
    anchor_kg: np.ndarray,
    settings: LlmSettings,
    anchor_low_kg: np.ndarray | None = None,
) -> pd.DataFrame:
    """Per item, the clamped `kg_co2e` and an empty `cause`, or NaN and the reason to fall back.

    `anchor_kg` is an estimate made without the model, and `anchor_low_kg` the low end of its interval.
    Without the latter, the anchor is taken as exact. All arguments are matched by position.
    """
    lows = anchor_kg if anchor_low_kg is None else anchor_low_kg
    values, causes = [], []
    for description, text, finish, anchor, low in zip(
        describe(items), replies["text"], replies["finish"], anchor_kg, lows, strict=True
    ):
        kg_co2e, cause = parse_reply(text, finish)
        if settings.guard and not cause:
            cause = rejection_cause(kg_co2e, description, anchor, low, settings)
        values.append(np.nan if cause else kg_co2e)
        causes.append(cause)
    clamped = np.clip(np.array(values, dtype=float), settings.min_kg, settings.max_kg)
    return pd.DataFrame({"kg_co2e": clamped, "cause": pd.array(causes, dtype="str")})


def llm_footprints(
    items: pd.DataFrame, replies: pd.DataFrame, fallback: pd.DataFrame, settings: LlmSettings, source: str
) -> tuple[pd.DataFrame, dict[str, int]]:
    """Footprints, and the number of fallbacks by cause. A row that falls back keeps `fallback`'s source.

    One greedy answer says nothing of its own spread. So the interval is a fixed factor either way, and the
    answer stands for both median and mean, as in the paper.
    """
    fallback = fallback.reset_index(drop=True)
    answers = read_answers(items, replies, fallback["kg_co2e"].to_numpy(), settings, fallback["kg_low"].to_numpy())
    kg_co2e, answered = answers["kg_co2e"].to_numpy(), answers["cause"] == ""
    from_model = footprint_table(
        median=kg_co2e,
        low=kg_co2e / settings.interval_factor,
        high=kg_co2e * settings.interval_factor,
        expected=kg_co2e,
        source=[source] * len(items),
        evidence=[
            f"{_said(kg, settings)}; without it, {format_kg(anchor)}"
            for kg, anchor in zip(kg_co2e, fallback["kg_co2e"], strict=True)
        ],
        product_type=fallback["product_type"],
    )
    explained = fallback.assign(evidence="reply not used (" + answers["cause"] + "); " + fallback["evidence"])
    return from_model.where(answered, explained, axis=0), dict(Counter(answers["cause"][~answered]))


def check_fallbacks(counts: dict[str, int], total: int, settings: LlmSettings) -> None:
    """Stop when so many rows fell back that the result is no longer the model's."""
    fallen = sum(counts.values())
    if not fallen or fallen / total <= settings.max_fallback_share:
        return
    causes = Counter(counts).most_common()
    raise JobError(
        f"{fallen:,} of {total:,} replies from {settings.model} ({fallen / total:.1%}) could not be used, "
        f"above the limit of {settings.max_fallback_share:.1%}: "
        f"{', '.join(f'{cause} {count:,}' for cause, count in causes)}. "
        f"For the most common cause, {_REMEDIES.get(causes[0][0], _LARGER_MODEL)}. "
        "To accept the fallbacks, raise estimate.llm.max_fallback_share."
    )


def _said(kg_co2e: float, settings: LlmSettings) -> str:
    bound = {settings.max_kg: "at least ", settings.min_kg: "at most "}.get(kg_co2e, "")
    return f"the model answered {bound}{format_kg(kg_co2e)}"
