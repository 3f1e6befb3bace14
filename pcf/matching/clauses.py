"""Splits a title into words, and says in which kind of clause each stands."""

import re
from enum import IntEnum
from typing import NamedTuple

from greentilt.pcf.library.load import word_class
from greentilt.pcf.words import WORD, singular

MAX_WORDS = 40


class Role(IntEnum):
    """What a clause is about."""

    MAIN = 0  # the product itself
    EXTRA = 1  # after "with": something that comes with the product
    HOST = 2  # after "for" or "fits": something that the product serves


class Title(NamedTuple):
    """A title as parallel lists, with one entry per word."""

    words: list[str]
    stems: list[str]
    clauses: list[int]  # ascending numbers, equal for the words of one clause
    roles: list[Role]

    def is_a(self, position: int, class_name: str) -> bool:
        """Whether the word at a position is in this class of the library's `words.csv`."""
        return self.stems[position] in word_class(class_name)

    def next_stem(self, position: int) -> str:
        """The stem of the next word, or "" where the clause ends."""
        after = position + 1
        return self.stems[after] if after < len(self.stems) and self.clauses[after] == self.clauses[position] else ""


_TOKEN = re.compile(rf"\bw/|{WORD.pattern}|&|(?<![0-9]),|,(?![0-9])|[;:|()\[\]!+~*]|\s-|-\s|--|(?<=[a-z]{{4}})\.\s")
_LEADING_TAGS = re.compile(r"^(?:[\[\u3010][^\]\u3011]{1,20}[\]\u3011] ?)+(?=.*[a-z]{3})")  # "[COD]", "[Free gift]"
_HOST_WORDS = {"for", "fits", "replaces", "holds", "fur", "pour", "para"}
_HOST_BEFORE_WITH = {"compatible", "works", "use", "used"}
_EXTRA_WORDS = {"with", "w/", "includes", "including", "featuring", "without", "bonus", "mit", "avec"}
_AUDIENCES = {"men", "mens", "man", "women", "womens", "unisex", "her", "him", "kids", "homme", "femme"}
_PREPOSITIONS = {"by", "in", "from", "on"}


def split_title(folded: str) -> Title:
    """Split a title from `words.fold`. Punctuation and words such as "for" and "with" open a new clause.

    Bracketed tags before the title are a marketplace's advertising, and are left out.
    """
    tokens = ["", *_TOKEN.findall(_LEADING_TAGS.sub("", folded)), ""]
    title = Title([], [], [], [])
    clause, role = 0, Role.MAIN
    for position in range(len(tokens) - 2):
        before, token, after = tokens[position : position + 3]
        if token == "&":
            token = "and"
        elif token == "pcs" and before.isdigit():
            token = "pieces"  # "tablets 60 pcs" is no tablet PC
        if token in _HOST_WORDS or (token in ("with", "to") and before in _HOST_BEFORE_WITH):
            clause += 1
            role = Role.MAIN if after in _AUDIENCES else Role.HOST
        elif token in _EXTRA_WORDS:
            clause += 1
            role = max(role, Role.EXTRA)
        elif token in _PREPOSITIONS and not before.isdigit() and f" {token} " in folded:
            clause += 1
        elif not token.isalnum():
            clause += 1
            if token != ",":  # a comma continues a list of hosts or extras
                role = Role.EXTRA if token == "+" and position > 2 else Role.MAIN
            continue
        title.words.append(token)
        title.stems.append(singular(token))
        title.clauses.append(clause)
        title.roles.append(role)
        if len(title.words) == MAX_WORDS:
            break
    return title
