"""Spreadsheets: finding the sheet and its header."""

import io
import zipfile
from functools import cache, partial

import pandas as pd
import python_calamine

from greentilt.data.tables import limits
from greentilt.data.tables.cells import Layout, Reading, plain_cell, plain_column
from greentilt.data.tables.content import Content, empty_file
from greentilt.data.tables.schema import Schema, header_key
from greentilt.errors import InputError


class WorkbookReader:
    """Reads the sheet that is named after the table, or else the one whose header fits it best."""

    def __init__(self, content: Content) -> None:
        self.name = content.name
        data = b"".join(content.blocks("workbook"))
        if data.startswith(b"PK"):  # all but the old .xls are zip archives
            unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
            limits.check_bytes(self.name, "workbook", unpacked, len(data))
        book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        self.sheet_names = book.sheet_names
        self.load_sheet = cache(partial(book.get_sheet_by_name, load_merged_cells=False))

    def layouts(self, role: str | None = None) -> list[Layout]:
        """The first rows of the sheets named `role`, or of all sheets if there is none."""
        layouts = []
        for sheet in [sheet for sheet in self.sheet_names if header_key(sheet) == role] or self.sheet_names:
            rows = self.load_sheet(sheet).to_python(skip_empty_area=False, nrows=limits.HEADER_WITHIN_ROWS)
            for number, row in enumerate(rows, 1):
                layouts.append(Layout("workbook", [str(plain_cell(cell)) for cell in row], number, sheet=sheet))
        if not layouts:
            raise empty_file(self.name)
        return layouts

    def read(self, schema: Schema) -> tuple[pd.DataFrame, Reading]:
        layout, *others = sorted(self.layouts(schema.name), key=schema.header_score, reverse=True)
        positions = schema.locate(layout.headers, self.name)
        rival = next((other for other in others if other.sheet != layout.sheet), None)
        if rival and schema.header_score(rival) == schema.header_score(layout):
            raise InputError(
                f"{self.name}: the sheets {layout.sheet!r} and {rival.sheet!r} could both be the {schema.name} "
                f"table. Put it on one sheet, and name that {schema.name!r}."
            )
        rows = self.load_sheet(layout.sheet).to_python(skip_empty_area=False)[layout.header_row :]
        limits.check_shape(self.name, len(rows))
        numbers = pd.RangeIndex(len(rows)) + layout.header_row + 1
        columns = {
            column: plain_column([row[position] for row in rows], numbers, column, self.name)
            for column, position in positions.items()
        }
        return pd.DataFrame(columns), Reading(layout, positions, len(rows))
