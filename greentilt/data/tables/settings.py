"""Settings for reading the user's tables."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, StringConstraints, field_validator

from greentilt.errors import did_you_mean
from greentilt.settings import Settings

TableName = Literal[
    "interactions", "items", "reference", "candidates", "heldout", "users", "allowed", "strengths", "types",
    "corrections",
]  # fmt: skip
EventKind = Literal["purchase", "view", "return", "ignore"]
Currency = Annotated[str, StringConstraints(to_upper=True, pattern="^[A-Za-z]{3}$")]
Text = Annotated[str, Field(coerce_numbers_to_str=True)]  # YAML reads the id 0 as a number
COLUMNS_WITH_UNITS = "kg_co2e", "weight_kg", "price", "line_total", "cost", "margin"


class Precedent(Settings):
    """What a run decided from its whole log. A day's few orders could not decide it alike.

    Attributes:
        headers: All of the log's.
        columns: The header that was taken for each of our columns.
        day_first: Whether its dates put the day first.
        purchases: The values of its column of events that are purchases.
        guests: The customer ids that stood for a guest.
        fees: The item ids that were fees.
    """

    headers: tuple[str, ...] = ()
    columns: dict[str, str] = Field(default_factory=dict)
    day_first: bool | None = None
    purchases: tuple[str, ...] = ()
    guests: tuple[str, ...] = ()
    fees: tuple[str, ...] = ()


class ReadSettings(Settings):
    """How to read files that could be understood in more than one way.

    Attributes:
        columns: For each table, the file's header for one of our columns. None says that it has no such column.
            A text such as the title may be made of several.
        rows: For each table, headers and values. Only the rows that have these values are read.
        better_scores: Whether higher or lower scores are better. By default a rank beside them decides, or else higher.
        decimal: The decimal mark. By default each column's values decide.
        day_first: Whether 03/04/2026 is in April. By default the column's other dates decide.
        zero_is_unknown: Whether a footprint of 0 stands for a missing one.
        catalog_only: Whether to leave out the interactions with items that the items table lacks.
        units: For each table, the unit of `kg_co2e` ("g", "g/100g"), of `weight_kg` ("lb"), of a price or a cost
            ("cents"), or of a margin ("money", "share", "percent").
        currency: The code of the shop's currency. By default the tables state it, or else it is US dollars.
        rates: For a currency, how much of it a US dollar buys.
        events: What values of the log's event or status column mean. By default their words decide.
        guests: The customer ids that stand for a guest. By default, placeholders that hold much of the log.
        fees: The item ids that are fees and not products. By default their titles decide.
        precedent: Written by a run, for `recommend` to read today's orders as the run read its log.
    """

    columns: dict[TableName, dict[str, str | tuple[str, ...] | None]] = Field(default_factory=dict)
    rows: dict[TableName, dict[str, str]] = Field(default_factory=dict)
    better_scores: Literal["higher", "lower"] | None = None
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    zero_is_unknown: bool = True
    catalog_only: bool = False
    units: dict[TableName, dict[str, str]] = Field(default_factory=dict)
    currency: Currency | None = None
    rates: dict[Currency, PositiveFloat] = Field(default_factory=dict)
    events: dict[Text, EventKind] = Field(default_factory=dict)
    guests: tuple[Text, ...] | None = None
    fees: tuple[Text, ...] | None = None
    precedent: Precedent | None = None

    @field_validator("units")
    @classmethod
    def _refuse_columns_without_units(cls, units: dict[TableName, dict[str, str]]) -> dict[TableName, dict[str, str]]:
        for column in {column for table in units.values() for column in table} - set(COLUMNS_WITH_UNITS):
            raise ValueError(f"{column!r} has no unit. {did_you_mean(column, COLUMNS_WITH_UNITS)}")
        return units
