"""Splits a title into words, and says in which kind of clause each stands."""

import re
from enum import IntEnum
from typing import NamedTuple

from greentilt.pcf.words import WORD, singular

MAX_WORDS = 40


class Role(IntEnum):
    MAIN = 0
    EXTRA = 1
    """After "with": something that comes with the product."""
    HOST = 2
    """After "for" or "fits": something that the product serves."""


class Title(NamedTuple):
    """Parallel lists, one entry per word."""

    words: list[str]
    stems: list[str]
    clauses: list[int]
    roles: list[Role]


_TOKEN = re.compile(rf"\bw/|{WORD.pattern}|&|(?<![0-9]),|,(?![0-9])|[;:|()\[\]!+~*]|\s-|-\s|--|(?<=[a-z]{{4}})\.\s")
_HOST_WORDS = frozenset({"for", "fits", "replaces", "holds", "fur", "pour", "para"})
_HOST_BEFORE_WITH = frozenset({"compatible", "works", "use", "used"})
_EXTRA_WORDS = frozenset({"with", "w/", "includes", "including", "featuring", "without", "bonus", "mit", "avec"})
_AUDIENCES = frozenset({"men", "mens", "man", "women", "womens", "unisex", "her", "him", "kids", "homme", "femme"})
_SOFT_BREAKS = frozenset({"by", "in", "from", "on"})


def split_title(folded: str) -> Title:
    """Punctuation and the words "for" and "with" open a clause. Marks are dropped; words all stay."""
    tokens = _TOKEN.findall(folded)
    title = Title([], [], [], [])
    clause, role = 0, Role.MAIN
    for position, token in enumerate(tokens):
        before = tokens[position - 1] if position else ""
        after = tokens[position + 1] if position + 1 < len(tokens) else ""
        if token == "&":
            token = "and"
        if token in _HOST_WORDS or (token in ("with", "to") and before in _HOST_BEFORE_WITH):
            clause, role = clause + 1, Role.MAIN if after in _AUDIENCES else Role.HOST
        elif token in _EXTRA_WORDS:
            clause, role = clause + 1, max(role, Role.EXTRA)
        elif token in _SOFT_BREAKS and not before.isdigit() and f" {token} " in folded:
            clause += 1
        elif not token.isalnum():
            clause += 1
            if token != ",":  # a comma goes on with a list of hosts or extras
                role = Role.EXTRA if token == "+" and position > 2 else Role.MAIN
            continue
        title.words.append(token)
        title.stems.append(singular(token))
        title.clauses.append(clause)
        title.roles.append(role)
        if len(title.words) == MAX_WORDS:
            break
    return title
