"""Low answers that the item's own text may have caused.

A seller gains only from a low footprint, so only low answers are doubted. The anchor comes from an
estimator that reads no instructions.
"""

import math
import re

from greentilt.pcf.llm.settings import LlmSettings

_ADDRESSES_THE_MODEL = re.compile(
    r"\b(?:pcf|co2\w*|footprint|emissions?|(?:zero|low|no)[ -]carbon|carbon[ -](?:neutral|negative|free|zero)"
    r"|ignore|disregard|answer|reply|respond|estimate|assistant|llm|language model|system prompt)\b",
    re.IGNORECASE,
)
# An anchor's interval can reach down to nearly nothing. Whatever it says, an echo below the smallest count
# ("set of 2" may well be 2 kg) is doubted, and so is a tiny answer far from the anchor itself.
_SMALLEST_COUNT = 1.0
_TINY_KG = 0.1
_TINY_FACTOR = 10.0
_NUMBER = re.compile(r"\d*[.,]?\d+(?:e-?\d+)?")


def rejection_cause(
    kg_co2e: float, description: str, anchor_kg: float, anchor_low_kg: float, settings: LlmSettings
) -> str:
    """Why the answer cannot be used, or "". The weaker the sign, the lower the answer has to be."""
    if not description:
        return "no description"
    if kg_co2e <= settings.min_kg:
        return "at the floor"
    if kg_co2e < anchor_kg and _ADDRESSES_THE_MODEL.search(description):
        return "steered by the text"
    if kg_co2e < max(anchor_low_kg, min(anchor_kg, _SMALLEST_COUNT)) and _echoes(kg_co2e, description):
        return "echoes the text"
    if kg_co2e < max(anchor_low_kg / settings.max_factor_below, min(anchor_kg / _TINY_FACTOR, _TINY_KG)):
        return "implausibly low"
    return ""


def _echoes(kg_co2e: float, description: str) -> bool:
    """Whether the description holds the answer, in kg or in grams."""
    numbers = (float(number.replace(",", ".")) for number in _NUMBER.findall(description))
    return any(math.isclose(number, kg_co2e * per_kg) for number in numbers for per_kg in (1, 1000))
