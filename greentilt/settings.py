"""The base of every settings class, and the wording of its errors."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from greentilt.errors import InputError, did_you_mean

PathText = Annotated[str, BeforeValidator(lambda path: os.fspath(path) if isinstance(path, os.PathLike) else path)]

# Pydantic's words, and those of a config file.
_PLAIN_WORDS = {
    r"^Value error, |, unable to .*| after validation": "",
    r"a valid dictionary( or instance of \w+)?": "a group of `name: value` settings",
    r"a valid (tuple|list)": "a list",
    r"a valid string": "text",
    r"a valid integer": "a whole number",
    r"a valid boolean": "true or false",
    r"a valid (?=number|date)": "a ",
    r"^(Tuple|String) ": "Input ",
    r"^Field required": "It is missing",
}


class Settings(BaseModel):
    """Immutable settings that refuse unknown keys. Modules that define them import neither torch nor Ray."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, dict):
            for key in values:
                if key not in cls.model_fields:
                    raise ValueError(f"unknown setting {key!r}. {did_you_mean(str(key), cls.model_fields)}")
        return values


@contextmanager
def plain_errors(values: Mapping[str, Any], group: str = "") -> Iterator[None]:
    """Turn Pydantic's error into an `InputError` with a line for each faulty setting.

    The message leaves out the values, since one may be a key that was pasted in the wrong place.

    Args:
        values: The settings that are validated inside the block.
        group: Their dotted name, if they are not the whole config.
    """
    try:
        yield
    except ValidationError as error:
        problems: dict[str, list[str]] = {}
        for detail in error.errors():
            message = detail["msg"]
            for pattern, plain in _PLAIN_WORDS.items():
                message = re.sub(pattern, plain, message)
            problems.setdefault(".".join(filter(None, [group, *_setting_path(detail, values)])), []).append(message)
        # A setting that takes several forms has an error for each. The deepest is about the form that was meant.
        deepest = [name for name in problems if not any(other.startswith(f"{name}.") for other in problems)]
        lines = [f"{name or 'settings'}: {', or '.join(dict.fromkeys(problems[name]))}" for name in deepest]
        raise InputError("\n".join(lines).replace(", or Input should be", ", or")) from None


def _setting_path(detail: ErrorDetails, values: Any) -> Iterator[str]:
    """The keys that lead to the faulty value, without the names of Pydantic's types and validators."""
    for key in detail["loc"]:
        in_list = isinstance(values, list | tuple) and isinstance(key, int) and key < len(values)
        if in_list or (isinstance(values, Mapping) and key in values):
            values = values[key]
            yield str(key)
        elif detail["type"] == "missing" and key == detail["loc"][-1]:
            yield str(key)
