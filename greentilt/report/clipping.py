"""Shortens titles and categories without losing what tells them apart."""

import re
from collections.abc import Iterable

from greentilt.data.corrections import NEXT_LEVEL

COMMA = re.compile(r", ")
GAP = "…"
FIRST_WORDS, LAST_WORDS = 4, 3  # a title begins with the brand and the product, and often ends with its size or colour
ALIKE = 0.6  # the share of a title's words that a variant of it has too
LONGEST_WORD = 30


def category(path: str, length: int) -> str:
    """The path's last levels, as many as fit. Some shops part them with commas."""
    if len(path) <= length:
        return path
    for separator in (NEXT_LEVEL, COMMA):
        for level in separator.finditer(path):
            if 0 < len(path) - level.end() <= length - 2:
                return f"{GAP} {path[level.end() :]}"
    return _ends(COMMA.split(NEXT_LEVEL.split(path)[-1])[-1] or path, length)


def titles(texts: Iterable[str], length: int) -> dict[str, str]:
    """Each of the titles that are shown together, with its short form."""
    words = {text: set(text.split()) for text in texts}
    short = {}
    for text, own in words.items():
        telling: list[set[str]] = []
        if len(text) > length:
            telling = [own - other for other in words.values() if len(own & other) >= ALIKE * len(own)]
        short[text] = title(text, length, sorted(telling, key=len))
    return short


def title(text: str, length: int, telling: Iterable[set[str]] = ()) -> str:
    """At most `length` characters: the first words, then those of each `telling` set, the last ones, and others."""
    if len(text) <= length:
        return text
    words = [_ends(word, LONGEST_WORD) for word in text.split()]
    if len(words) <= 1:
        return _ends(text, length)
    places = range(len(words))
    first_place = {word: at for at, word in reversed(list(enumerate(text.split())))}
    told = [at for each in telling for at in sorted(map(first_place.__getitem__, each))]
    kept: set[int] = set()
    for wanted in (places[:1], told[:FIRST_WORDS], places[:FIRST_WORDS], told, places[::-1][:LAST_WORDS], places):
        for at in wanted:
            if len(_joined(words, kept | {at})) > length:
                break
            kept.add(at)
    return _joined(words, kept) or _ends(text, length)


def _joined(words: list[str], kept: set[int]) -> str:
    """The kept words, with a mark for each run of others."""
    parts = [word for at in sorted(kept) for word in ([GAP] if at and at - 1 not in kept else []) + [words[at]]]
    return " ".join([*parts, GAP] if kept and len(words) - 1 not in kept else parts)


def _ends(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1 - length // 3] + GAP + text[len(text) - length // 3 :]
