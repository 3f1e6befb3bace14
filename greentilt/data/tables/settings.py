"""Settings for reading the user's tables."""

from typing import Literal

from pydantic import Field

from greentilt.settings import Settings

TableName = Literal["interactions", "items", "reference", "candidates", "heldout", "users", "allowed"]


class ReadSettings(Settings):
    """How to read files that could be understood in more than one way.

    Attributes:
        columns: For each table, the file's header for one of our columns. None says that it has no such column.
        rows: For each table, headers and values. Only the rows that have these values are read.
        better_scores: Whether higher or lower scores are better. By default a rank beside them decides, or else higher.
        decimal: The decimal mark. By default each column's values decide.
        day_first: Whether 03/04/2026 is in April. By default the column's other dates decide.
        zero_is_unknown: Whether a footprint of 0 stands for a missing one.
        catalog_only: Whether to leave out the interactions with items that the items table lacks.
    """

    columns: dict[TableName, dict[str, str | None]] = Field(default_factory=dict)
    rows: dict[TableName, dict[str, str]] = Field(default_factory=dict)
    better_scores: Literal["higher", "lower"] | None = None
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    zero_is_unknown: bool = True
    catalog_only: bool = False
