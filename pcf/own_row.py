"""One row of a user's own file of product types and material factors."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, StringConstraints

from greentilt.settings import Settings

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]


class OwnRow(Settings):
    """A product type, or a material's factor if it has no `name`. None stands for an empty cell.

    The fields are the columns of the library's files. `kg_co2e` is the whole footprint of the typical unit, with use.
    """

    name: Name | None = None
    kg_co2e: PositiveFloat | None = None
    mass_kg: PositiveFloat | None = None
    material: Name | None = None
    kg_co2e_per_kg: PositiveFloat | None = None
    use_kg_co2e: NonNegativeFloat | None = None
    fuel_share: Annotated[float, Field(ge=0, le=1)] | None = None
    synonyms: str | None = None
    lines: str | None = None
    department: Name | None = None
    group: Name | None = None
    pieces: Annotated[float, Field(ge=1)] | None = None
    size_kind: Literal["content", "capacity", "screen", "length", "area", "storage"] | None = None
    size: PositiveFloat | None = None
    price_usd: PositiveFloat | None = None
    spread: Annotated[float, Field(gt=1, le=100)] | None = None
    source: str | None = None
