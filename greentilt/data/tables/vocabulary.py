"""The words that shops use in headers and cells, from `vocabulary.yaml`."""

import re
import unicodedata
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import yaml

COMPARED_CHARACTERS = 200


@cache
def _vocabulary() -> dict[str, Any]:
    return yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())


def without_accents(text: str) -> str:
    """Latin letters lose their accents. Other scripts stay as they are."""
    decomposed = unicodedata.normalize("NFKD", text[:COMPARED_CHARACTERS])
    return unicodedata.normalize("NFC", re.sub("(?<=[a-zA-Z])[\u0300-\u036f]+", "", decomposed))


def words_of(text: str) -> list[str]:
    """The words of a text in lower case. `weightInGms` has three."""
    parted = re.sub("(?<=[a-z])(?=[A-Z])", " ", without_accents(text))
    return re.findall(r"(?:[^\W_]|&)+", parted.casefold())


@lru_cache(maxsize=1 << 16)
def meaning(section: str, text: str) -> str | None:
    """The first entry of a section of the vocabulary, such as "events", that matches the whole text."""
    return next((name for name, pattern in _vocabulary()[section].items() if re.fullmatch(pattern, text)), None)


@cache
def _header_patterns() -> dict[str, list[re.Pattern[str]]]:
    parts, headers = _vocabulary()["parts"], _vocabulary()["headers"]
    return {column: [re.compile(each.format(**parts)) for each in patterns] for column, patterns in headers.items()}


@lru_cache(maxsize=4096)
def header_rank(column: str, header: str) -> int | None:
    """How well a header names one of our columns, from 0 for the best. None if it does not."""
    key = "".join(words_of(re.sub(r":(token|float)(_seq)?$", "", header))).replace("&", "")
    return next((rank for rank, each in enumerate(_header_patterns()[column]) if each.fullmatch(key)), None)
