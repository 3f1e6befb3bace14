"""Errors that ask the user something, and print the lines of config that answer."""

from typing import Any

import yaml

from greentilt.errors import InputError


def question(text: str, setting: str, answer: Any, **beside: Any) -> InputError:
    """An error that ends with the config in which the dotted `setting` of the group `read` is `answer`.

    `beside` are other settings of that group which the answer needs.
    """
    for name in reversed(setting.split(".")):
        answer = {name: answer}
    lines = yaml.safe_dump({"read": answer | beside}, allow_unicode=True, sort_keys=False).rstrip()
    return InputError(f"{text} Set read.{setting} in the config, for example:\n\n{lines}")
