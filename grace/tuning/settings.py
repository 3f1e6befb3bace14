"""Settings of the search that `tune` runs."""

import re
from typing import Any, NamedTuple

from pydantic import JsonValue, PositiveInt, field_validator

from greentilt.settings import Settings

DEFAULT_SPACE: dict[str, str | list[JsonValue]] = {
    "grace.tau": "0.3..10 log",
    "grace.alpha": "0.2..1",
    "grace.top_n": "5..50 log",
}

_NUMBER = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
_RANGE = re.compile(rf"\s*({_NUMBER})\s*\.\.\s*({_NUMBER})\s*(log)?\s*")


class Range(NamedTuple):
    """Both ends count. It holds whole numbers where the setting does."""

    low: float
    high: float
    log: bool

    @property
    def is_whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)


class TuneSettings(Settings):
    trials: PositiveInt = 16
    space: dict[str, str | list[JsonValue]] = DEFAULT_SPACE  # by dotted name: a range, or a list of choices
    parallel: PositiveInt = 2  # trial n learns from trials up to n - parallel, however many really run at once
    stop_early: bool = True

    @field_validator("space", mode="before")
    @classmethod
    def _ranges_and_choices(cls, space: Any) -> Any:
        if not isinstance(space, dict) or not space:
            raise ValueError("name at least one setting, as in `grace.alpha: 0.1..0.9`")
        space = _dotted(space)
        for name, values in space.items():
            if not (isinstance(values, list) and values):
                parse_range(name, values)
        return space


def parse_range(name: str, text: object) -> Range:
    """`0.1..0.9`, or `1e-5..1e-3 log` for one that is searched evenly in the logarithm."""
    match = _RANGE.fullmatch(str(text))
    if not match:
        raise ValueError(f"{name} is {text!r}. Write a range, as 0.1..0.9 or 1e-5..1e-3 log, or choices, as [10, 20]")
    low, high = (int(end) if end.lstrip("+-").isdigit() else float(end) for end in match.group(1, 2))
    if low >= high:
        raise ValueError(f"{name} is {text!r}. A range runs from its lower end to its higher one")
    if match[3] and low <= 0:
        raise ValueError(f"{name} is {text!r}. A log range must start above 0")
    return Range(low, high, bool(match[3]))


def _dotted(tree: dict[Any, Any], prefix: str = "") -> dict[str, Any]:
    """`grace: {tau: ...}` is `grace.tau`, as it is in the rest of the config."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        name = f"{prefix}{key}"
        if isinstance(value, dict) and value and value.keys().isdisjoint({"low", "high", "min", "max"}):
            flat |= _dotted(value, f"{name}.")
        else:
            flat[name] = list(value) if isinstance(value, tuple) else value
    return flat
