"""From a reply's text to kg CO2e, or to the reason why not. Nothing is guessed."""

import math
import re
from typing import NamedTuple

from greentilt.pcf.llm.replies import LABEL

# A bare "ton" or "mt" is taken as metric, as in carbon accounting.
_KG_PER_UNIT = {
    r"kgs?|kilos?|kilogram(?:me)?s?": 1.0,
    r"g|gram(?:me)?s?": 1e-3,
    r"mg|milligrams?": 1e-6,
    r"t|mt|(?:metric )?ton(?:ne)?s?": 1e3,
    r"lbs?|pounds?": 0.45359237,
}
_GAS = r"co_?[2₂](?:[ -]?(?:equivalents?|eq|e))?"
_MARKUP = re.compile(r'[*`"]+|__')
_MEGAGRAMS = re.compile(r"(?<![A-Za-z])Mg\b")  # or milligrams with a capital: never read as either
_LABEL = re.compile(rf"\b{LABEL.removesuffix(':')} ?[:\uff1a]", re.IGNORECASE)
_ANSWER = re.compile(
    r"(?:[~≈]|about|around|roughly|approx\.?|approximately)? ?"
    r"(?P<number>[-\u2212]?(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+|(?=\.[0-9]))(?:\.[0-9]+)?(?:e[-+]?[0-9]+)?)"
    rf" ?(?P<unit>{'|'.join(_KG_PER_UNIT)})?(?: ?(?:of )?{_GAS})?"
    r"(?: ?(?:per |/ ?)(?:unit|item|product)(?: sold)?)?"
    rf"(?!, [0-9.]+ ?(?:{'|'.join(_KG_PER_UNIT)})(?: {_GAS})?\.?$)"  # a second amount is no remark
    r"(?:\.?|(?P<remark>,|(?:[.,;] | \()(?!per |or |to |/).*))"
)
_REFUSAL = re.compile(
    r"\b(?:can ?not|can['\u2019]t|unable to|not able to|impossible to|not possible to|won['\u2019]t) "
    r"(?:\w+ ){0,2}?(?:estimate|determine|calculate|provide|give|answer|help|assist)"
)


class Parsed(NamedTuple):
    """`kg_co2e` is NaN exactly when there is a `cause`."""

    kg_co2e: float
    cause: str = ""


def parse_reply(text: str, finish: str = "stop") -> Parsed:
    """Read the last labelled line, or a reply that is nothing but an amount. No unit means kg."""
    if finish != "stop":
        return _failed("cut off" if finish == "length" else "generator error")
    *before, after = _LABEL.split(_MEGAGRAMS.sub("?", _MARKUP.sub(" ", text)).lower())
    if before and _refuses(before[0]):
        return _failed("refused")
    lines = after.strip().splitlines()[:1] if before else [after]
    line = " ".join("".join(lines).split())
    answer = _ANSWER.fullmatch(line)
    # A remark may only follow a label and a unit: "1, 250" and "500 (grams)" are not 1 and 500.
    if answer is None or (answer["remark"] and not (before and answer["unit"])):
        if _refuses(after) or line.startswith(("unknown", "n/a", "sorry", "unable", "i ", "i'")):
            return _failed("refused")
        return _failed("unreadable" if before else "no answer")
    unit = answer["unit"] or "kg"
    scale = next(kg for pattern, kg in _KG_PER_UNIT.items() if re.fullmatch(pattern, unit))
    kg_co2e = float(answer["number"].replace(",", "").replace("\u2212", "-")) * scale
    if not math.isfinite(kg_co2e):
        return _failed("unreadable")
    return _failed("negative") if kg_co2e < 0 else Parsed(abs(kg_co2e))


def _refuses(text: str) -> bool:
    """Declining without offering any figure. "I cannot give an exact value, but 2 kg of steel" is a hedge."""
    return bool(_REFUSAL.search(text)) and not re.search(r"\d", re.sub(_GAS, "", text))


def _failed(cause: str) -> Parsed:
    return Parsed(math.nan, cause)
