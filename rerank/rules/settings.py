"""Settings of the business rules."""

from typing import Annotated

from pydantic import Field, PositiveInt, field_validator

from greentilt.data.tables.settings import Text
from greentilt.settings import PathText, Settings


class RuleSettings(Settings):
    """The settings under `rules`.

    Attributes:
        stock: Whether the items that the catalog has as out of stock are left out.
        allowed: A table of the only items to recommend.
        min_margin: The least that a recommended item earns on a unit, in the money of the prices.
        min_margin_share: The same, as a share of its price.
        pins: By a slot, counted from 1, the id of the item that every list shows there.
        max_per_category: The most items of one category in a list.
        max_per_brand: The most items of one brand in a list.
        strengths: A table of shoppers, each with a factor on the setting.
    """

    stock: bool = True
    allowed: PathText | None = None
    min_margin: float | None = None
    min_margin_share: Annotated[float, Field(lt=1)] | None = None
    pins: dict[PositiveInt, Text] = Field(default_factory=dict)
    max_per_category: PositiveInt | None = None
    max_per_brand: PositiveInt | None = None
    strengths: PathText | None = None

    @field_validator("pins")
    @classmethod
    def _each_item_once(cls, pins: dict[int, str]) -> dict[int, str]:
        if len(set(pins.values())) < len(pins):
            raise ValueError("an item is pinned to two slots. Give each item one")
        return pins

    @property
    def tables(self) -> dict[str, str]:
        """The paths of the tables that the rules name, by their role."""
        return {role: path for role in ("allowed", "strengths") if (path := getattr(self, role))}

    @property
    def caps(self) -> dict[str, int]:
        """By a column of the catalog, the most items of a list that may share its value."""
        caps = {"category": self.max_per_category, "brand": self.max_per_brand}
        return {column: most for column, most in caps.items() if most}

    @property
    def on_lists(self) -> list[str]:
        """The names of the given settings that shape a list, and do not merely leave items out."""
        return [name for name in ("pins", "max_per_category", "max_per_brand", "strengths") if getattr(self, name)]
