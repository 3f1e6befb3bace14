"""The tables users bring, and the names their columns go by."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from greentilt.data.intervals import ASSUMED_SHARING
from greentilt.data.settings import TableName
from greentilt.data.tables import limits
from greentilt.errors import InputError, did_you_mean

INDICATOR = "indicator:"  # begins the name of each extra numeric column of the items
LONGEST_NAME = 1000  # characters of a header that are compared

# Earlier aliases win: Amazon's reviews join its metadata on parent_asin, not asin.
USER_ID = "user_id", "user", "users", "uid", "customer_id", "customer", "reviewer_id", "visitor_id"
ITEM_ID = (
    *("item_id", "parent_asin", "asin", "product_id", "sku", "item", "items", "iid"),
    *("article_id", "recipe_id", "movie_id"),
)
KG_CO2E = (
    *("kg_co2e", "kg_co2eq", "kg_co2", "co2e_kg", "co2_kg", "co2e", "co2", "pcf", "pcf_kg", "pcf_kg_co2e"),
    *("carbon_footprint", "carbon_footprint_kg", "carbon_footprint_kg_co2e", "footprint", "footprint_kg"),
    *("footprint_kg_co2e", "Product's carbon footprint (PCF, kg CO2e)"),
)
TIMESTAMP = (
    *("timestamp", "unix_review_time", "datetime", "date", "ts", "event_time", "event_date"),
    *("created_at", "order_date", "purchase_date", "time"),
)
PRODUCT = {
    "title": (
        "title",
        "product_title",
        "product_name",
        "item_name",
        "name",
        "Product name (and functional unit)",
    ),
    "category": ("category", "categories", "product_category", "main_category", "Company's sector", "sector"),
    "brand": ("brand", "store", "manufacturer", "company"),
    "detail": ("detail", "product_detail"),
    "price": ("price", "price_usd", "unit_price"),
    "weight_kg": ("weight_kg", "mass_kg"),
    "kg_co2e": KG_CO2E,
}
# Passing over one of these in silence would change the result, so a near miss is asked about.
LOOKS_LIKE = {
    "kg_co2e": re.compile("co2|footprint|pcf"),
    "timestamp": re.compile("timestamp|(?<!up)date$|^date|(?<!life)time$"),
}


@lru_cache(maxsize=1024)
def simplified(header: str) -> str:
    """A header without case, punctuation or RecBole's `:type` ending."""
    folded = unicodedata.normalize("NFKC", header[:LONGEST_NAME]).strip().casefold()
    return re.sub(r"[\W_]+", "", re.sub(r":(token|float)(_seq)?$", "", folded))


@dataclass(frozen=True)
class Schema:
    name: TableName
    required: tuple[str, ...]
    aliases: dict[str, tuple[str, ...]]
    mapped: frozenset[str] = frozenset()

    def with_mapping(self, mapping: dict[str, str | None]) -> "Schema":
        """The schema with the user's own column names. None says that the file has no such column."""
        for column in mapping.keys() - self.aliases.keys():
            raise InputError(
                f"read.columns.{self.name}: unknown column {column!r}. {did_you_mean(column, self.aliases)}"
            )
        named = {column: (header,) if header else () for column, header in mapping.items()}
        required = (
            *self.required,
            *(c for c, header in mapping.items() if header and c not in self.required),
        )
        return replace(self, required=required, aliases=self.aliases | named, mapped=self.mapped.union(mapping))

    def with_indicators(self, headers: Mapping[str, str]) -> "Schema":
        """The schema with one more required column for each indicator."""
        named = {INDICATOR + name: (header,) for name, header in headers.items()}
        return replace(
            self, required=(*self.required, *named), aliases=self.aliases | named, mapped=self.mapped.union(named)
        )

    def match(self, headers: Sequence[str]) -> dict[str, int]:
        """The position of each of our columns that is among the headers."""
        simple = [simplified(header) for header in headers]
        found: dict[str, int] = {}
        for column in sorted(self.aliases, key=lambda column: column not in self.mapped):
            for alias in map(simplified, self.aliases[column]):
                if alias in simple and (column.startswith(INDICATOR) or simple.index(alias) not in found.values()):
                    found[column] = simple.index(alias)
                    break
        return found

    def fit(self, cells: Sequence[str]) -> tuple[bool, int, int]:
        """Larger for a row that is likelier to be the header."""
        found = self.match(cells).keys()
        complete = found >= set(self.required)
        return complete, len(found), 0 if complete else sum(map(bool, cells))

    def locate(self, headers: Sequence[str], source: str) -> dict[str, int]:
        """`match`, or an error where a column is missing, doubled or in doubt."""
        limits.check_shape(source, columns=len(headers))
        found = self.match(headers)
        simple = [simplified(header) for header in headers]
        for column in self.required:
            if column not in found:
                shown = ", ".join(repr(header[:40]) for header in headers[:30])
                wanted = self.aliases[column][0] if column in self.mapped and self.aliases[column] else column
                remedy = (
                    f"Give the indicator {column.removeprefix(INDICATOR)!r} one of them as its column."
                    if column.startswith(INDICATOR)
                    else f"Add a header row, rename the column, or set read.columns.{self.name}.{column}."
                )
                raise InputError(
                    f"{source}: no column {wanted!r} for the {self.name} table. Columns found: {shown}. {remedy}"
                )
        for position in found.values():
            if simple.count(simple[position]) > 1:
                raise InputError(f"{source}: two columns are named {headers[position]!r}. Rename one.")
        for column in (LOOKS_LIKE.keys() & self.aliases.keys()) - found.keys() - self.mapped:
            for position, header in enumerate(headers):
                if LOOKS_LIKE[column].search(simple[position]) and position not in found.values():
                    raise InputError(
                        f"{source}: is the column {header!r} the {column}? If so, rename it or set "
                        f"read.columns.{self.name}.{column} to its name; if not, set that to null."
                    )
        return found


PAIR = {"user_id": USER_ID, "item_id": ITEM_ID}
ESTIMATED = {
    name: (name,)
    for name in ("kg_low", "kg_high", "kg_expected", "source", "evidence", "product_type", *ASSUMED_SHARING)
}

INTERACTIONS = Schema(
    "interactions",
    ("user_id", "item_id"),
    PAIR | {"timestamp": TIMESTAMP, "clock": ("time",), "rating": ("rating", "ratings", "overall", "stars")},
)
ITEMS = Schema("items", ("item_id",), {"item_id": (*ITEM_ID, "id"), **PRODUCT, **ESTIMATED})
REFERENCE = Schema("reference", ("title", "kg_co2e"), PRODUCT)
CANDIDATES = Schema(
    "candidates",
    ("user_id", "item_id", "score"),
    PAIR | {"score": ("score", "scores", "relevance", "prediction", "engagement_score")},
)
HELDOUT = Schema("heldout", ("user_id", "item_id"), PAIR | {"split": ("split",)})
USERS = Schema("users", ("user_id",), {"user_id": (*USER_ID, "id")})
ALLOWED = Schema("allowed", ("item_id",), {"item_id": (*ITEM_ID, "id")})
SCHEMAS: dict[str, Schema] = {
    schema.name: schema for schema in (INTERACTIONS, ITEMS, REFERENCE, CANDIDATES, HELDOUT, USERS, ALLOWED)
}
