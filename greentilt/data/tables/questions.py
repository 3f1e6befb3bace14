"""Errors that ask the user something, and print the lines of config that answer."""

from typing import Any

import yaml

from greentilt.errors import InputError


def question(text: str, setting: str, answer: Any) -> InputError:
    """An error that ends with the config in which the dotted `setting` of the group `read` is `answer`."""
    for name in reversed(["read", *setting.split(".")]):
        answer = {name: answer}
    lines = yaml.safe_dump(answer, allow_unicode=True, sort_keys=False).rstrip()
    return InputError(f"{text} Set read.{setting} in the config, for example:\n\n{lines}")
