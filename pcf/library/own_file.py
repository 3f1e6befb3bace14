"""Reads a user's own file of product types and material factors."""

import pandas as pd
from pydantic import ValidationError

from greentilt.data.tables.formats import load_cells
from greentilt.data.tables.schema import Schema, columns_found
from greentilt.data.tables.schemas import KG_CO2E
from greentilt.data.tables.settings import ReadSettings
from greentilt.data.tables.values import parse_numbers, parse_text
from greentilt.errors import InputError, did_you_mean
from greentilt.pcf.own_row import OwnRow

TEXT_COLUMNS = "name", "material", "synonyms", "lines", "department", "group", "size_kind", "source"
TYPES = Schema(
    "types",
    (),
    {column: (column,) for column in OwnRow.model_fields}
    | {
        "name": ("name", "product_type", "type"),
        "kg_co2e": KG_CO2E,
        "mass_kg": ("mass_kg", "weight_kg"),
        "kg_co2e_per_kg": ("kg_co2e_per_kg", "factor", "emission_factor"),
        "use_kg_co2e": ("use_kg_co2e", "kg_use"),
        "price_usd": ("price_usd", "price"),
    },
)
NOTE_HEADERS = "note", "notes", "comment", "comments", "remark", "remarks", "description", ""


def read_own_rows(path: str, settings: ReadSettings) -> dict[str, OwnRow]:
    """The file's rows, each under the words that an error uses for its place, such as "types.csv, row 3"."""
    cells = load_cells(path, TYPES, settings)
    headers = cells.reading.layout.headers
    if not {"name", "material"} & set(cells.frame):
        raise InputError(f"{path}: no column 'name' or 'material'. {columns_found(headers)} Add a header row.")
    for position, header in enumerate(headers):  # a misspelt column would silently leave the library's figure in force
        if position not in cells.reading.positions.values() and header.strip().lower() not in NOTE_HEADERS:
            suggestion = did_you_mean(header, OwnRow.model_fields)
            raise InputError(f"{path}: unknown column {header[:80]!r}. {suggestion} Remarks go in a column 'notes'.")
    columns = {name: (parse_text if name in TEXT_COLUMNS else parse_numbers)(cells, name) for name in TYPES.aliases}
    rows = {}
    for number, values in pd.DataFrame(columns).to_dict("index").items():
        place = f"{path}, row {number}"
        filled = {name: value for name, value in values.items() if value != "" and pd.notna(value)}
        try:
            rows[place] = OwnRow.model_validate(filled)
        except ValidationError as error:
            detail = error.errors()[0]
            value = str(detail["input"])[:80]
            raise InputError(f"{place}: {detail['loc'][0]} is {value!r}. {detail['msg']}.") from None
    return rows
