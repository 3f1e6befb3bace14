"""How the columns of a table are found among the headers of a source."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from greentilt.data.tables import limits
from greentilt.data.tables.cells import Layout
from greentilt.data.tables.settings import ReadSettings, TableName
from greentilt.data.tables.vocabulary import header_rank
from greentilt.errors import InputError, did_you_mean

INDICATOR = "indicator:"  # begins the name of each extra numeric column of the items
COMPARED_CHARACTERS = 1000  # of a header
COMPARED_HEADERS = 100  # of a row, with the vocabulary

USER_ID = "user_id", "user", "users", "uid", "customer_id", "customer", "reviewer_id", "visitor_id"
ITEM_ID = (
    "item_id", "parent_asin", "asin", "product_id", "sku", "item", "items", "iid", "article_id", "recipe_id", "movie_id"
)  # fmt: skip
USER_AND_ITEM = {"user_id": USER_ID, "item_id": ITEM_ID}
TEXT_COLUMNS = "title", "category", "brand", "detail"
PART = "+"  # title+1 and title+2 are the parts of a title that several columns make up


@lru_cache(maxsize=1024)
def header_key(header: str) -> str:
    """What headers are compared by: the text without case, punctuation or RecBole's `:type` ending."""
    folded = unicodedata.normalize("NFKC", header[:COMPARED_CHARACTERS]).strip().casefold()
    return re.sub(r"[\W_]+", "", re.sub(r":(token|float)(_seq)?$", "", folded))


def columns_found(headers: Sequence[str]) -> str:
    """A sentence for an error message that lists the first headers."""
    return f"Columns found: {', '.join(repr(header[:40]) for header in headers[:30])}."


@dataclass(frozen=True)
class Schema:
    """The columns of one kind of table.

    Attributes:
        name: The table's role.
        required: The columns that it cannot do without.
        aliases: For each of our columns, the headers that it may have, the preferred one first.
        mapped: The columns whose header the user has named or ruled out.
        words: The entries of the vocabulary whose headers, beside the aliases, mark a row as the header.
    """

    name: TableName
    required: tuple[str, ...]
    aliases: dict[str, tuple[str, ...]]
    mapped: frozenset[str] = frozenset()
    words: tuple[str, ...] = ()

    def customised(self, settings: ReadSettings, indicators: Mapping[str, str] = {}) -> Schema:
        """The schema with the user's own headers, each of which is then required.

        Args:
            settings: Its `columns` give headers for our columns. None says that the source has no such column.
            indicators: The header of each extra indicator, by its name. Only the items table has these.
        """
        extra = {INDICATOR + name: header for name, header in indicators.items() if self.name == "items"}
        headers = extra | settings.columns.get(self.name, {})
        for column in headers.keys() - self.aliases - extra.keys():
            suggestion = did_you_mean(column, self.aliases)
            raise InputError(f"read.columns.{self.name}: unknown column {column!r}. {suggestion}")
        aliases: dict[str, tuple[str, ...]] = {}
        for column, header in headers.items():
            aliases[column] = (header,) if header and isinstance(header, str) else ()
            if isinstance(header, tuple):
                if column not in TEXT_COLUMNS:
                    raise InputError(f"read.columns.{self.name}.{column} is one column. Only a text may have several.")
                aliases |= {f"{column}{PART}{number}": (part,) for number, part in enumerate(header, 1)}
        required = [column for column in self.required if not isinstance(headers.get(column), tuple)]
        required += [column for column in aliases if aliases[column]]
        return Schema(self.name, tuple(required), self.aliases | aliases, frozenset(aliases), self.words)

    def match(self, headers: Sequence[str]) -> dict[str, int]:
        """The position of each of our columns that is among the headers.

        Mapped columns choose first. A header serves one column only, but an indicator or a part may share it.
        """
        keys = list(map(header_key, headers))
        found: dict[str, int] = {}
        for column in sorted(self.aliases, key=lambda column: column not in self.mapped):
            for alias in map(header_key, self.aliases[column]):
                taken = {position for other, position in found.items() if PART not in other}
                if alias in keys and (column.startswith(INDICATOR) or PART in column or keys.index(alias) not in taken):
                    found[column] = keys.index(alias)
                    break
        return found

    def header_score(self, layout: Layout) -> tuple[bool, int, int]:
        """A sort key that is larger for a layout that is likelier to have the true header.

        Having every required column counts first, then the number of known columns. Of incomplete rows the fullest
        wins, so that the error lists the real headers and not a title above them.
        """
        found = self.match(layout.headers)
        if found.keys() >= set(self.required):
            return True, len(found), 0
        others = {header for at, header in enumerate(layout.headers[:COMPARED_HEADERS]) if at not in found.values()}
        worded = sum(any(header_rank(word, header) is not None for header in others) for word in self.words)
        return False, len(found) + worded, sum(map(bool, layout.headers))

    def locate(self, headers: Sequence[str], source: str) -> dict[str, int]:
        """Like `match`, but a column that is missing, doubled or ambiguous raises an `InputError` about `source`."""
        limits.check_shape(source, columns=len(headers))
        found = self.match(headers)
        keys = list(map(header_key, headers))
        for column in self.required:
            if column not in found:
                wanted = self.aliases[column][0] if column in self.mapped and self.aliases[column] else column
                setting = column.partition(PART)[0]
                remedy = f"Add a header row, rename the column, or set read.columns.{self.name}.{setting}."
                if column.startswith(INDICATOR):
                    remedy = f"Give the indicator {column.removeprefix(INDICATOR)!r} one of them as its column."
                raise InputError(
                    f"{source}: no column {wanted!r} for the {self.name} table. {columns_found(headers)} {remedy}"
                )
        for position in found.values():
            if keys.count(keys[position]) > 1:
                raise InputError(f"{source}: two columns are named {headers[position]!r}. Rename one.")
        return found
