"""Settings of the search that `tune` runs."""

import math
import re
from dataclasses import dataclass
from typing import Any

from pydantic import JsonValue, PositiveInt, field_validator

from greentilt.settings import Settings

DEFAULT_SPACE: dict[str, Any] = {"grace.tau": "0.3..10 log", "grace.alpha": "0.2..1", "grace.top_n": "5..50 log"}
_NUMBER = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"


@dataclass(frozen=True)
class Range:
    """The numbers from `low` to `high`, both included. With `log`, they are searched evenly in the logarithm."""

    low: float
    high: float
    log: bool

    @property
    def is_whole(self) -> bool:
        """Whether it holds only whole numbers."""
        return isinstance(self.low, int) and isinstance(self.high, int)

    @property
    def size(self) -> float:
        """How many numbers it holds."""
        return self.high - self.low + 1 if self.is_whole else math.inf

    def __contains__(self, value: object) -> bool:
        return isinstance(value, int | float) and self.low <= value <= self.high

    def rounded(self, number: float) -> float:
        """`number` with three significant digits, or more if the range is narrow, to be easy to read in a config."""
        digits = 2 - math.floor(math.log10(min(self.high - self.low, abs(number) or 1)))
        return min(max(round(number, digits), self.low), self.high)


class TuneSettings(Settings):
    """What a search varies, and how long it goes on."""

    trials: PositiveInt = 16
    space: dict[str, str | list[JsonValue]] = DEFAULT_SPACE  # by dotted name: a range, or a list of choices
    parallel: PositiveInt = 2  # trial n learns from trials up to n - parallel, however many really run at once
    stop_early: bool = True

    @field_validator("space", mode="before")
    @classmethod
    def _ranges_and_choices(cls, space: Any) -> Any:
        if not isinstance(space, dict) or not space:
            raise ValueError("name at least one setting, as in `grace.alpha: 0.1..0.9`")
        space = _by_dotted_name(space)
        for name, values in space.items():
            if not (isinstance(values, list | tuple) and values):
                parse_range(name, values)
        return space


def parse_range(name: str, text: object) -> Range:
    """Read the range of the setting `name`, written as `0.1..0.9` or `1e-5..1e-3 log`, or raise a `ValueError`."""
    match = re.fullmatch(rf"\s*({_NUMBER})\s*\.\.\s*({_NUMBER})\s*(log)?\s*", str(text))
    if not match:
        raise ValueError(f"{name} is {text!r}. Write a range, as 0.1..0.9 or 1e-5..1e-3 log, or choices, as [10, 20]")
    low, high = (int(end) if end.lstrip("+-").isdigit() else float(end) for end in match.group(1, 2))
    if low >= high:
        raise ValueError(f"{name} is {text!r}. A range runs from its lower end to its higher one")
    if match[3] and low <= 0:
        raise ValueError(f"{name} is {text!r}. A log range must start above 0")
    return Range(low, high, log=bool(match[3]))


def _by_dotted_name(tree: dict[Any, Any], prefix: str = "") -> dict[str, Any]:
    """`grace: {tau: ...}` becomes `grace.tau`. A range written as `{low: ...}` stays whole, to be refused by name."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        is_group = isinstance(value, dict) and value and value.keys().isdisjoint({"low", "high", "min", "max"})
        flat |= _by_dotted_name(value, f"{prefix}{key}.") if is_group else {f"{prefix}{key}": value}
    return flat
