"""Chooses the columns of a catalog or of a reference."""

import pandas as pd

from greentilt.data.tables.columns import looks
from greentilt.data.tables.columns.choice import ColumnChoice
from greentilt.data.tables.schemas import ESTIMATE, INTERVAL_COLUMNS
from greentilt.data.tables.units import kg_per_unit, mass_in_text

# What shop software calls a product's type is often how it is sold.
WAYS_TO_SELL = r"(?i)(simple|variable|variation|variant|grouped|external|configurable|bundle|virtual|physical)\b.*"


def choose_product_columns(choice: ColumnChoice) -> None:
    """Fill `choice`. What cannot be told, and matters, raises an `InputError` with the config that settles it."""
    if not choice.chosen.keys() >= set(INTERVAL_COLUMNS):  # not a table of our own estimates
        for column in ESTIMATE.keys() - choice.settled:
            choice.chosen.pop(column, None)
    if "item_id" in choice.schema.aliases:
        _choose_id(choice)
        choice.take("family", choice.named("family"))
    choice.take("title", choice.named("title"), looks.like_words)
    choice.take("price", choice.named("price"), looks.like_numbers)
    if len(choice.sample):
        others = (at for at in choice.free() if not choice.is_named("not_price", at))
        choice.take("price", others, looks.has_currency_signs)
    if "price" in choice.chosen:
        choice.take("currency", choice.named("currency"), looks.like_currencies)
    choice.take("category", choice.named("category"), _like_categories)
    choose_footprint(choice)
    if choice.is_open("title"):
        _describe_without_title(choice)
    choose_attributes(choice)


def choose_attributes(choice: ColumnChoice) -> None:
    """The columns that describe a product, in a catalog or on order lines."""
    choice.take("category", choice.named("category"), _like_categories)
    choice.take("brand", choice.named("brand"), looks.like_words)
    choose_footprint(choice)
    choice.take("weight_kg", choice.named("weight_kg"), looks.like_numbers)
    if "weight_kg" in choice.chosen:
        choice.take("weight_unit", choice.named("weight_unit", "unit"), _like_mass_units)
    if choice.is_open("weight_kg"):
        choice.take("size", choice.named("size"), _has_masses)
    if choice.is_open("size"):
        choice.take("weight_kg", choice.free(), _like_masses)


def _like_categories(values: pd.Series) -> bool:
    return looks.like_words(values) and not looks.mostly(values, WAYS_TO_SELL) and not _like_events(values)


def _like_events(values: pd.Series) -> bool:
    return looks.meanings("events", values) == {"purchase"}


def _like_mass_units(values: pd.Series) -> bool:
    return values.head(200).map(kg_per_unit).notna().mean() >= 0.5


def _has_masses(values: pd.Series) -> bool:
    return values.head(200).map(mass_in_text).notna().mean() >= 0.2


def _like_masses(values: pd.Series) -> bool:
    return looks.mostly(values, r"(?i)[\d.,]+ ?(kg|g|lbs?|oz)")


def _choose_id(choice: ColumnChoice) -> None:
    def is_key(values: pd.Series) -> bool:
        return values.is_unique and len(values) >= len(choice.sample.dropna(how="all")) * looks.MOST

    named = choice.named("item_id", "own_id")
    if (
        "item_id" in choice.chosen
        and "item_id" not in choice.settled
        and choice.keys[choice.chosen["item_id"]] == "sku"
    ):
        # A SKU is optional in most shops, and their own id is not.
        has_few = len(choice.values(choice.chosen["item_id"])) < len(choice.sample) / 2
        if has_few and (keys := [at for at in named if is_key(choice.values(at))]):
            choice.chosen["item_id"] = keys[0]
    choice.take("item_id", named, is_key)
    choice.take("item_id", named, looks.like_ids)
    if choice.is_open("item_id"):
        words = "title", "price", "weight_kg", "like_footprint", "category", "brand", "quantity"
        first = [at for at in choice.free() if at == 0 and at not in choice.named(*words)]
        choice.take("item_id", first, lambda values: is_key(values) and looks.like_ids(values))


def _describe_without_title(choice: ColumnChoice) -> None:
    """A description stands in, or else the product's type with its size, or else text that tells the rows apart."""
    if "kg_co2e" in choice.chosen and "item_id" in choice.chosen and "category" in choice.chosen:
        return
    choice.take("title", choice.named("description"), looks.like_words)
    if choice.is_open("title"):
        choice.take("title", choice.named("product_kind"), _like_categories)
        if "title" in choice.chosen:
            choice.take("title+2", choice.named("size"), _has_masses)
    if choice.is_open("title") and "category" not in choice.chosen:
        texts = [at for at in choice.free() if not choice.is_named("brand", at)]
        choice.take("title", texts, lambda values: looks.like_titles(values) and values.nunique() > len(values) / 2)


def choose_footprint(choice: ColumnChoice) -> None:
    """A footprint that went unused would be replaced by an estimate, so each column that may be one is looked at."""
    if "kg_co2e" not in choice.settled:
        named = [at for at in choice.named("kg_co2e") if _has_numbers(choice, at)]
        choice.take("kg_co2e", named)
        if (position := choice.chosen.get("kg_co2e")) is not None:
            if rivals := [at for at in named if at != position and _contradicts(choice, at, position)]:
                raise choice.ask("kg_co2e", f"is {choice.listed([position, *rivals])} the footprint?", position)
        elif similar := [at for at in choice.free() if _may_be_footprint(choice, at)]:
            text = f"is the column {choice.listed(similar)} the kg_co2e? If it is not, write null."
            raise choice.ask("kg_co2e", text, similar[0])
    if "kg_co2e" in choice.chosen:
        choice.take("footprint_unit", choice.named("footprint_unit"))
        choice.take("footprint_unit", choice.free(), lambda values: looks.mostly(values, r"(?i)\w{1,6} ?co[2₂].{0,20}"))
        if not choice.named("weight_kg", "size") and "weight_kg" not in choice.chosen and not _states_unit(choice):
            choice.take("footprint_unit", choice.named("unit"), _like_mass_units)


def _may_be_footprint(choice: ColumnChoice, position: int) -> bool:
    if choice.is_named("like_footprint", position):
        return _has_numbers(choice, position)
    return looks.mostly(choice.values(position), r"(?i)[\d.,]+ ?\w{1,6} ?co[2₂].{0,12}")


def _states_unit(choice: ColumnChoice) -> bool:
    return "kg" in choice.keys[choice.chosen["kg_co2e"]]


def _has_numbers(choice: ColumnChoice, position: int) -> bool:
    """A column that is empty in a sample of a longer source may be filled further down."""
    values = choice.values(position)
    if not len(values):
        return choice.is_named("kg_co2e", position)
    return looks.like_numbers(values)


def _contradicts(choice: ColumnChoice, rival: int, position: int) -> bool:
    """Whether a rival has footprints that the chosen column lacks, or others. Our own header wins over others."""
    pairs = choice.side_by_side(position, rival)
    differs = (pairs[0] != pairs[1]).any() and choice.keys[position] != "kgco2e"
    return bool(differs) or len(pairs) < len(choice.values(rival))
