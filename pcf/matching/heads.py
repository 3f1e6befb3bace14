"""Decides which phrase in a title names the product: "laptop sleeve" and "case for iPhone" are no computers.

The head is the last noun of the first clause that has one. Every other mention keeps a lower score, so that
meaning, category and price can overrule the grammar. Scores, bonuses and costs are log odds.

A mention is a whole phrase of the library. A bare noun is only the last word of such phrases, like "holder".
"""

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from greentilt.pcf.library.load import read_brands, read_specifications, word_class
from greentilt.pcf.matching.clauses import Role, Title, split_title
from greentilt.pcf.matching.phrases import Mention, Phrase, PhraseIndex
from greentilt.pcf.words import stems_of

MODIFIER_COST = 4.0  # a later noun of the clause is the head
BEFORE_ACCESSORY_COST = 6.0  # "laptop" in "laptop sleeve"
BEFORE_NOUN_COST = 1.2
BEFORE_UNKNOWN_COST = 0.3
TRAILING_COST = 3.0  # a flavour, pack or specification after the head
FLAVOUR_COST = 1.0
RUN_ON_COST = 0.4  # per word since a longer phrase ended
LATER_CLAUSE_COST = 2.5
ROLE_COST = {Role.MAIN: 0.0, Role.EXTRA: 1.5, Role.HOST: 4.0}
IMITATION_COST = 4.5  # for a heavy type, in a title with a word such as "replacement" or "miniature"
HEAVY_NOUN_COST = 2.0  # for a heavy type that only a bare noun points to
LINE_BONUS = 1.5
BRAND_COST = 3.0  # for a type that only the maker's name points to
MAX_SENSE_COST = 2.5
DECISIVE_CONTEXT = 2.5  # a sense that fits the category worse by this much is no rival
SPECIFICATION_BONUS = 3.0  # over the best other reading, for a type that a title's figures point to
CLEAR_SCORE = -1.5  # a phrase with a higher score is probably the head
NO_NOUN_SCORE = -4.2  # a title whose best score is lower has no usable noun
NO_CLAUSE = 99  # later than any clause of a real title
SAME_KIND_LOG_RATIO = math.log(5)


class Basis(IntEnum):
    """What points to a type."""

    PHRASE = 0
    LINE = 1
    BARE_NOUN = 2
    CATEGORY = 3


class TypeScore(NamedTuple):
    """How strongly a text names a type, and by which stems."""

    score: float
    basis: Basis
    phrase: tuple[str, ...]


TypeScores = dict[int, TypeScore]  # by the type's row


class HeadFinder:
    """Scores product types by the words of a title.

    Titles of light goods mention heavy ones far more often than the reverse, so costs count more against heavy types.
    """

    def __init__(self, types: pd.DataFrame) -> None:
        self._phrases = PhraseIndex(types)
        self._brands = read_brands(types)
        self._specifications = read_specifications(types)
        self._size_prior = types["size_prior"].tolist()
        self._shelf = types["shelf"].tolist()
        self._log_kg = np.log(types["kg_co2e"]).tolist()
        self._cost_factor = (1 + 0.25 * types["heaviness"]).tolist()
        self._is_heavy = types["is_heavy"].tolist()

    def scores(self, folded: str, brand: str = "", context: np.ndarray | None = None) -> TypeScores:
        """The types that a title could name.

        Args:
            folded: The title, from `words.fold`.
            brand: The brand, folded too. It may complete a product line, or settle what a noun means.
            context: The log odds of each type under the item's category. If it is given, the heavier senses of a
                phrase score lower, where it leaves them open.
        """
        title = split_title(folded)
        mentions = self._mentions(title)
        if brand[:1].isalpha() and not mentions and brand not in folded:
            title = split_title(f"{brand.split()[0]} {folded}")
            mentions = [mention for mention in self._mentions(title) if mention.phrase.is_line or mention.start > 0]
        nouns = self._bare_nouns(title, mentions)
        clause_costs = _clause_costs(title, mentions, nouns)
        imitation_words = word_class("imitation")
        is_imitation = any(
            stem in imitation_words and role != Role.EXTRA for stem, role in zip(title.stems, title.roles, strict=True)
        )
        for mention in mentions:
            cost = clause_costs[mention.end] + _mention_cost(title, mention, mentions, nouns)
            if is_imitation and mention.phrase.is_heavy and imitation_words.isdisjoint(mention.phrase.stems):
                cost += IMITATION_COST
            mention.cost = cost * self._cost_factor[mention.phrase.row]

        found: TypeScores = {}
        for position in nouns:
            noun = title.stems[position]
            if noun in self._phrases.noun_rows:
                cost = clause_costs[position] + _bare_noun_cost(title, position, mentions, nouns)
                score = self._phrases.noun_score(noun) - cost
                if score > -8:
                    for row in self._phrases.noun_rows[noun]:
                        type_score = score - HEAVY_NOUN_COST if self._is_heavy[row] else score
                        keep_best(found, row, TypeScore(type_score, Basis.BARE_NOUN, (noun,)))
        for mention in mentions:
            phrase, score = mention.phrase, mention.score - mention.cost
            if context is not None:
                score -= self._sense_cost(phrase, context)
            if phrase.is_line and title.roles[mention.end] == Role.MAIN:
                score = max(score, self._refinement_score(mention, mentions))
            keep_best(found, phrase.row, TypeScore(score, Basis.LINE if phrase.is_line else Basis.PHRASE, phrase.stems))
        is_accessory = not word_class("accessory").isdisjoint(title.stems) or Role.HOST in title.roles
        may_stand_alone = not (is_imitation or is_accessory)
        for stems in (title.stems, stems_of(brand)):
            if stems:
                self._add_brand(found, stems, may_stand_alone)
        if may_stand_alone:
            self._add_specified(found, folded)
        return found

    def _sense_cost(self, phrase: Phrase, context: np.ndarray) -> float:
        """What a sense pays for being heavier than another of the same phrase, as a laptop does for "notebook"."""
        rivals = self._phrases.rows_named(phrase.stems)
        if len(rivals) == 1:
            return 0.0
        lightest = max(self._size_prior[row] for row in rivals if context[row] > context[phrase.row] - DECISIVE_CONTEXT)
        return min(lightest - self._size_prior[phrase.row], MAX_SENSE_COST)

    def _mentions(self, title: Title) -> list[Mention]:
        """The phrases in a title, except both halves of a description such as "dishwasher safe"."""
        mentions = self._phrases.find(title)
        attributes = {each.end + 1 for each in mentions if title.next_stem(each.end) in word_class("attribute")}
        return [
            each
            for each in mentions
            if each.end + 1 not in attributes and not (each.start == each.end and each.end in attributes)
        ]

    def _bare_nouns(self, title: Title, mentions: list[Mention]) -> list[int]:
        """The positions of bare nouns and accessory words that are not part of a longer phrase."""
        taken: set[int] = set()
        for mention in mentions:
            if mention.is_adjacent and mention.end > mention.start:
                taken.update(range(mention.start, mention.end + 1))
        accessories = word_class("accessory")
        return [
            position
            for position, stem in enumerate(title.stems)
            if (stem in self._phrases.noun_rows or stem in accessories)
            and position not in taken
            and stem not in word_class("neutral")
            and title.next_stem(position) not in word_class("attribute")
        ]

    def _refinement_score(self, line: Mention, mentions: list[Mention]) -> float:
        """The score that a product line takes over from a noun of its own kind.

        In "MacBook Air laptop" the noun is the head, and the line says which kind of laptop. A line of one word loses
        to a longer phrase, which is the more specific.
        """
        best = -math.inf
        for noun in mentions:
            stems = noun.phrase.stems
            if noun.phrase.is_line or stems[-1] in word_class("accessory"):
                continue
            if self._is_kind_of(line.phrase.row, noun.phrase):
                bonus = LINE_BONUS if len(line.phrase.stems) > 1 or len(stems) == 1 else -LINE_BONUS
                best = max(best, noun.score - noun.cost + bonus + 0.3 * line.score)
        return best

    def _is_kind_of(self, row: int, noun: Phrase) -> bool:
        """Whether a type is a kind of the noun: an exercise bike is a "bike", and a MacBook Air is a "laptop"."""
        if len(noun.stems) == 1 and row in self._phrases.noun_rows.get(noun.stems[0], ()):
            return True
        is_alike = abs(self._log_kg[noun.row] - self._log_kg[row]) < SAME_KIND_LOG_RATIO
        return is_alike and self._shelf[noun.row] == self._shelf[row]

    def _add_brand(self, found: TypeScores, stems: Sequence[str], may_stand_alone: bool) -> None:
        """If `stems` begin with a known maker, favour its usual goods.

        They settle what the head noun means, as in "Steelcase chair". If `may_stand_alone`, they also stand in for a
        missing noun.
        """
        beginnings = (" ".join(stems[:size]) for size in (3, 2, 1))
        name = next((name for name in beginnings if name in self._brands), None)
        if name is None:
            return
        best = max((entry.score for entry in found.values()), default=-math.inf)
        for row in self._brands[name]:
            entry = found.get(row)
            best_phrases = (other.phrase for other in found.values() if other.score == best)
            if entry and (entry.basis == Basis.BARE_NOUN or entry.score < best) and entry.phrase in best_phrases:
                found[row] = entry._replace(score=best + LINE_BONUS)
            elif may_stand_alone and best < NO_NOUN_SCORE:
                keep_best(found, row, TypeScore(-BRAND_COST, Basis.LINE, tuple(name.split())))

    def _add_specified(self, found: TypeScores, folded: str) -> None:
        """Favour the types that figures such as "8+256GB" belong to, unless the title clearly names something else."""
        for pattern, rows in self._specifications:
            if pattern.search(folded):
                best = max(found.values(), default=TypeScore(NO_NOUN_SCORE, Basis.BARE_NOUN, ()))
                for row in rows:
                    is_sense = row in found and len(self._phrases.rows_named(found[row].phrase)) > 1
                    if is_sense or best.basis == Basis.BARE_NOUN or best.score < CLEAR_SCORE:
                        score = max(best.score, NO_NOUN_SCORE) + SPECIFICATION_BONUS
                        keep_best(found, row, TypeScore(score, Basis.LINE, ("specification",)))
                return


def keep_best(found: TypeScores, row: int, candidate: TypeScore) -> None:
    """Store a type's score in `found`, unless it has one that is as high."""
    if row not in found or candidate.score > found[row].score:
        found[row] = candidate


def _clause_costs(title: Title, mentions: list[Mention], nouns: list[int]) -> list[float]:
    """For each word, the cost of its clause's role, and of standing after the first clause that could hold the head."""
    named = [title.clauses[each.end] for each in mentions if each.score > -1 and not each.phrase.is_flavour]
    accessories = [title.clauses[noun] for noun in nouns if title.is_a(noun, "accessory")]
    head_clause = min([min(named, default=NO_CLAUSE), *accessories])
    return [
        ROLE_COST[role] + (LATER_CLAUSE_COST if clause > head_clause else 0)
        for role, clause in zip(title.roles, title.clauses, strict=True)
    ]


def _mention_cost(title: Title, mention: Mention, mentions: list[Mention], nouns: list[int]) -> float:
    """How much the rest of its clause speaks against a mention being the head. The strongest objection counts."""
    phrase, clause, costs = mention.phrase, title.clauses[mention.end], [0.0]
    for other in mentions:
        if title.clauses[other.end] != clause or other.score < -1 or other.phrase.row == phrase.row:
            continue
        if other.end < mention.certain_start:
            if _describes(title, mention, other):
                costs.append(TRAILING_COST)
            elif other.start < other.end < mention.start and not other.phrase.is_line:
                costs.append(RUN_ON_COST * min(mention.start - other.end - 1, 5))
        elif other.end > mention.end and _displaces(title, other, mention):
            is_accessory = title.is_a(other.end, "accessory")
            cost = BEFORE_ACCESSORY_COST if is_accessory else MODIFIER_COST
            costs.append(cost * _nearness(mention, other.start, is_accessory))
    for noun in nouns:
        if noun > mention.end and title.clauses[noun] == clause and not _is_pack_or_spec(title, mention, noun, noun):
            if title.is_a(noun, "accessory") and title.stems[noun - 1] != "and":
                costs.append(BEFORE_ACCESSORY_COST * _nearness(mention, noun, is_accessory=True))
            elif not phrase.is_line:
                cost = 2 * BEFORE_NOUN_COST if phrase.is_heavy else BEFORE_NOUN_COST
                costs.append(cost * _nearness(mention, noun, is_accessory=False))
    following = title.next_stem(mention.end)
    if len(following) > 3 and following.isalpha() and following not in word_class("neutral") and not phrase.is_line:
        costs.append(BEFORE_UNKNOWN_COST)
    return max(costs) + (FLAVOUR_COST if phrase.is_flavour else 0)


def _bare_noun_cost(title: Title, noun: int, mentions: list[Mention], nouns: list[int]) -> float:
    """How much the rest of the title speaks against a bare noun being the head. An accessory word gets a bonus."""
    clause, is_accessory = title.clauses[noun], title.is_a(noun, "accessory")
    if clause > title.clauses[0] and not is_accessory:
        return MODIFIER_COST  # an aside, such as "(European supply chain)"
    in_clause = [mention for mention in mentions if title.clauses[mention.end] == clause]
    if any(mention.end > noun and not mention.phrase.is_flavour for mention in in_clause):
        return MODIFIER_COST
    if any(mention.end < noun and _is_pack_or_spec(title, mention, noun, noun) for mention in in_clause):
        return TRAILING_COST
    if any(other > noun and title.clauses[other] == clause for other in nouns):
        return 2 * BEFORE_NOUN_COST
    return -1.5 if is_accessory else 0.0


def _displaces(title: Title, later: Mention, earlier: Mention) -> bool:
    """Whether a later mention of the clause takes the place of an earlier one as its head."""
    if later.start == later.end == earlier.end + 2 and title.stems[earlier.end + 1] == "and":
        return False  # "shampoo and conditioner"
    return not _describes(title, later, earlier)


def _describes(title: Title, later: Mention, earlier: Mention) -> bool:
    """Whether a later mention is only the flavour, the pack or the specification of an earlier one."""
    is_flavour = later.phrase.is_flavour and not earlier.phrase.is_flavour
    return is_flavour or _is_pack_or_spec(title, earlier, later.certain_start, later.end)


def _is_pack_or_spec(title: Title, earlier: Mention, start: int, end: int) -> bool:
    """Whether the words from `start` to `end` give the pack, the count or the specification of an earlier mention.

    Examples of the three are "cola 330 ml can", "paper 500 sheets" and "laptop 16 GB memory".
    """
    between = title.stems[earlier.end + 1 : start]
    if earlier.phrase.is_consumable and title.is_a(end, "pack"):
        return not earlier.phrase.is_flavour or any(map(str.isdigit, between))
    is_counted = between and between[-1].isdigit() and start == end
    if is_counted and title.is_a(end, "unit") and title.words[end].endswith("s"):
        return True
    return not word_class("specification").isdisjoint(between) and not title.is_a(end, "accessory")


def _nearness(mention: Mention, later: int, is_accessory: bool) -> float:
    """The weight, from 0.1 to 1, of a later noun against a mention.

    A noun far along an unpunctuated title is only a search keyword. But an accessory to a product line or to a heavy
    type counts in full at any distance.
    """
    if is_accessory and (mention.phrase.is_line or mention.phrase.is_heavy):
        return 1.0
    return max(1 - 0.22 * max(later - mention.end - 1, 0), 0.1)
