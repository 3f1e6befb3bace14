"""Decides which phrase in a title names the product: "laptop sleeve" and "case for iPhone" are no computers.

The head is the last noun of the first clause that has one. Every other mention keeps a lower score, so that
meaning, category and price can overrule the grammar. Scores are log odds.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from greentilt.pcf.library.load import read_brands, read_word_classes
from greentilt.pcf.matching.clauses import Role, Title, split_title
from greentilt.pcf.matching.phrases import Mention, PhraseBook
from greentilt.pcf.words import stems_of

MODIFIER_COST = 4.0  # a later noun of the clause is the head
BEFORE_ACCESSORY_COST = 6.0
BEFORE_NOUN_COST = 1.2
BEFORE_UNKNOWN_COST = 0.3
TRAILING_COST = 3.0  # a flavour, pack or specification after the head
RUN_ON_COST = 0.4  # per word since a longer phrase ended
LATER_CLAUSE_COST = 2.5
ROLE_COST = {Role.MAIN: 0.0, Role.EXTRA: 1.5, Role.HOST: 4.0}
NOT_THE_REAL_THING_COST = 4.5
LINE_BONUS = 1.5
BRAND_COST = 3.0
NO_NOUN_SCORE = -4.2
SAME_KIND_LOG_RATIO = np.log(5)
HEAVY_KG = 25.0


class Basis(IntEnum):
    PHRASE = 0
    LINE = 1
    NOUN = 2
    """Only the last word of one of the type's phrases."""
    CATEGORY = 3


class TypeScore(NamedTuple):
    score: float
    basis: Basis
    phrase: tuple[str, ...]


class HeadFinder:
    """Scores product types by the words of a title."""

    def __init__(self, types: pd.DataFrame) -> None:
        self._book = PhraseBook(types)
        self._brands = read_brands(types)
        self._words = read_word_classes()
        self._group = (types["department"] + types["group"]).tolist()
        self._log_kg = np.log(types["kg_co2e"]).tolist()
        # Light goods name heavy ones far more often than the reverse, so doubts count more against those.
        self._doubt_scale = (1 + 0.25 * np.log1p(types["kg_co2e"] / HEAVY_KG)).tolist()
        self._is_heavy = (types["kg_co2e"] > HEAVY_KG).tolist()
        self._is_consumable = (types["size_kind"] == "content").tolist()
        self._is_produce = types["group"].isin(["fruit", "vegetables", "herbs and spices"]).tolist()

    def scores(self, folded: str, brand: str = "") -> dict[int, TypeScore]:
        """The types that a title could name. `brand` (folded) may complete a product line."""
        title = split_title(folded)
        mentions = self._named(title)
        if brand[:1].isalpha() and not mentions and brand not in folded:
            title = split_title(f"{brand.split()[0]} {folded}")
            mentions = [mention for mention in self._named(title) if mention.phrase.is_line or mention.start]
        first_clause = min(
            (title.clauses[m.end] for m in mentions if m.score > -1 and not self._is_flavour(m)), default=99
        )
        nouns = self._bare_nouns(title, mentions)
        first_clause = min(
            [first_clause, *(title.clauses[at] for at in nouns if title.stems[at] in self._words["accessory"])]
        )
        is_imitation = any(
            stem in self._words["imitation"] and role != Role.EXTRA
            for stem, role in zip(title.stems, title.roles, strict=True)
        )
        placed = []
        for mention in mentions:
            row = mention.phrase.type
            doubt = _clause_cost(title, mention.end, first_clause) + self._head_cost(title, mention, mentions, nouns)
            if is_imitation and self._is_heavy[row] and self._words["imitation"].isdisjoint(mention.phrase.stems):
                doubt += NOT_THE_REAL_THING_COST
            placed.append(mention.score - doubt * self._doubt_scale[row])

        found: dict[int, TypeScore] = {}
        for at in nouns:
            rows, score = self._book.nouns.get(title.stems[at], ([], 0.0))
            score -= _clause_cost(title, at, first_clause) + self._bare_noun_cost(title, at, mentions, nouns)
            if score > -8:
                for row in rows:
                    _keep_best(found, row, TypeScore(score - 2 * self._is_heavy[row], Basis.NOUN, (title.stems[at],)))
        for mention, score in zip(mentions, placed, strict=True):
            if mention.phrase.is_line and title.roles[mention.end] == Role.MAIN:
                score = max([score, *self._as_refinement(mention, mentions, placed)])
            _keep_best(
                found, mention.phrase.type, TypeScore(score, Basis(mention.phrase.is_line), mention.phrase.stems)
            )
        is_accessory = not self._words["accessory"].isdisjoint(title.stems) or Role.HOST in title.roles
        for opening in filter(None, (title.stems, list(stems_of(brand)))):
            self._add_brand(found, opening, may_stand_alone=not (is_imitation or is_accessory))
        return found

    def _named(self, title: Title) -> list[Mention]:
        """Mentions, less those that only describe: "dishwasher safe", "banana flavour"."""
        mentions = self._book.find(title)
        attributes = {m.end + 1 for m in mentions if _next_stem(title, m.end) in self._words["attribute"]}
        return [m for m in mentions if m.end + 1 not in attributes and not (m.start == m.end and m.end in attributes)]

    def _bare_nouns(self, title: Title, mentions: list[Mention]) -> list[int]:
        """Positions of words that end some phrase of the library, and are not part of a longer one here."""
        taken = {at for m in mentions if m.is_adjacent and m.end > m.start for at in range(m.start, m.end + 1)}
        return [
            at
            for at, stem in enumerate(title.stems)
            if (stem in self._book.nouns or stem in self._words["accessory"])
            and at not in taken
            and stem not in self._words["neutral"]
            and _next_stem(title, at) not in self._words["attribute"]
        ]

    def _is_flavour(self, mention: Mention) -> bool:
        return self._is_produce[mention.phrase.type] or self._words["flavour"].issuperset(mention.phrase.stems)

    def _trails(self, title: Title, earlier: Mention, start: int, end: int) -> bool:
        """Whether words `start` to `end` are the pack or the specification of an earlier mention."""
        between = title.stems[earlier.end + 1 : start]
        if self._is_consumable[earlier.phrase.type] and title.stems[end] in self._words["pack"]:
            return not self._is_flavour(earlier) or any(map(str.isdigit, between))
        is_counted = bool(between) and between[-1].isdigit() and start == end
        if is_counted and title.stems[end] in self._words["unit"] and title.words[end].endswith("s"):
            return True
        is_specified = not self._words["specification"].isdisjoint(between)
        return is_specified and title.stems[end] not in self._words["accessory"]

    def _head_cost(self, title: Title, mention: Mention, mentions: list[Mention], nouns: list[int]) -> float:
        """How much the rest of its clause speaks against this mention."""
        clause, cost = title.clauses[mention.end], 0.0
        for other in mentions:
            if title.clauses[other.end] != clause or other.score < -1 or other.phrase.type == mention.phrase.type:
                continue
            if other.end < mention.last_run:
                is_flavour = self._is_flavour(mention) and not self._is_flavour(other)
                if is_flavour or self._trails(title, other, mention.last_run, mention.end):
                    cost = max(cost, TRAILING_COST)
                elif other.start < other.end < mention.start and not other.phrase.is_line:
                    cost = max(cost, RUN_ON_COST * min(mention.start - other.end - 1, 5))
            elif other.end > mention.end and self._displaces(title, other, mention):
                is_accessory = title.stems[other.end] in self._words["accessory"]
                full = BEFORE_ACCESSORY_COST if is_accessory else MODIFIER_COST
                cost = max(cost, full * self._nearness(mention, other.start, is_accessory))
        for at in nouns:
            if at > mention.end and title.clauses[at] == clause and not self._trails(title, mention, at, at):
                if title.stems[at] in self._words["accessory"] and title.stems[at - 1] != "and":
                    cost = max(cost, BEFORE_ACCESSORY_COST * self._nearness(mention, at, is_accessory=True))
                elif not mention.phrase.is_line:
                    full = BEFORE_NOUN_COST * (2 if self._is_heavy[mention.phrase.type] else 1)
                    cost = max(cost, full * self._nearness(mention, at, is_accessory=False))
        following = _next_stem(title, mention.end)
        is_unknown = len(following) > 3 and following.isalpha() and following not in self._words["neutral"]
        cost = max(cost, BEFORE_UNKNOWN_COST * (is_unknown and not mention.phrase.is_line))
        return cost + self._is_flavour(mention)

    def _nearness(self, mention: Mention, later: int, is_accessory: bool) -> float:
        """A noun far along an unpunctuated title is a search keyword, unless it is an accessory to a host."""
        if is_accessory and (mention.phrase.is_line or self._is_heavy[mention.phrase.type]):
            return 1.0
        return max(1 - 0.22 * max(later - mention.end - 1, 0), 0.1)

    def _displaces(self, title: Title, later: Mention, earlier: Mention) -> bool:
        if self._is_flavour(later) and not self._is_flavour(earlier):
            return False
        if later.start == later.end == earlier.end + 2 and title.stems[earlier.end + 1] == "and":
            return False  # "shampoo and conditioner"
        return not self._trails(title, earlier, later.last_run, later.end)

    def _bare_noun_cost(self, title: Title, at: int, mentions: list[Mention], nouns: list[int]) -> float:
        clause = title.clauses[at]
        near = [m for m in mentions if title.clauses[m.end] == clause]
        if clause > title.clauses[0] and title.stems[at] not in self._words["accessory"]:
            return MODIFIER_COST  # an aside, such as "(European supply chain)"
        if any(m.end > at and not self._is_flavour(m) for m in near):
            return MODIFIER_COST
        if any(m.end < at and self._trails(title, m, at, at) for m in near):
            return TRAILING_COST
        if any(other > at and title.clauses[other] == clause for other in nouns):
            return 2 * BEFORE_NOUN_COST
        return -1.5 if title.stems[at] in self._words["accessory"] else 0.0

    def _as_refinement(self, line: Mention, mentions: list[Mention], placed: list[float]) -> list[float]:
        """In "MacBook Air laptop" the noun is the head, and the line says which kind of laptop."""
        row = line.phrase.type
        return [
            score
            + LINE_BONUS * (1 if len(line.phrase.stems) > 1 or len(noun.phrase.stems) == 1 else -1)
            + 0.3 * line.score
            for noun, score in zip(mentions, placed, strict=True)
            if not noun.phrase.is_line
            and self._same_kind(row, noun)
            and noun.phrase.stems[-1] not in self._words["accessory"]
        ]

    def _same_kind(self, row: int, noun: Mention) -> bool:
        """Whether a type is a kind of the noun: an exercise bike is a "bike", a MacBook Air a "laptop"."""
        other, stems = noun.phrase.type, noun.phrase.stems
        if len(stems) == 1 and row in self._book.nouns.get(stems[0], ([], 0.0))[0]:
            return True
        is_alike = abs(self._log_kg[other] - self._log_kg[row]) < SAME_KIND_LOG_RATIO
        return is_alike and self._group[other] == self._group[row]

    def _add_brand(self, found: dict[int, TypeScore], opening: list[str], may_stand_alone: bool) -> None:
        """A maker's usual goods settle what a noun means ("Steelcase chair"), or stand in for a missing one."""
        names = (" ".join(opening[:size]) for size in (3, 2, 1))
        name = next((name for name in names if name in self._brands), "")
        best = max((entry.score for entry in found.values()), default=-np.inf)
        for row in self._brands.get(name, ()):
            entry = found.get(row)
            is_head_noun = entry and any(
                other.phrase == entry.phrase and other.score == best for other in found.values()
            )
            if entry and entry.basis == Basis.NOUN and is_head_noun:
                found[row] = entry._replace(score=best + LINE_BONUS)
            elif may_stand_alone and best < NO_NOUN_SCORE:
                _keep_best(found, row, TypeScore(-BRAND_COST, Basis.LINE, tuple(name.split())))


def _next_stem(title: Title, at: int) -> str:
    """The next word of the same clause, or nothing."""
    goes_on = at + 1 < len(title.stems) and title.clauses[at + 1] == title.clauses[at]
    return title.stems[at + 1] if goes_on else ""


def _clause_cost(title: Title, at: int, first_clause: int) -> float:
    return ROLE_COST[title.roles[at]] + LATER_CLAUSE_COST * (title.clauses[at] > first_clause)


def _keep_best(found: dict[int, TypeScore], row: int, candidate: TypeScore) -> None:
    if row not in found or candidate.score > found[row].score:
        found[row] = candidate
