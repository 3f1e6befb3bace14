"""Spreadsheets: finding the sheet and its header."""

import io
import zipfile

import pandas as pd
import python_calamine

from greentilt.data.tables import limits
from greentilt.data.tables.cells import HEADER_WITHIN_ROWS, Cells, Layout, Reading, plain, plain_column
from greentilt.data.tables.content import Content, empty
from greentilt.data.tables.schemas import Schema, simplified
from greentilt.errors import InputError


class Workbook:
    def __init__(self, content: Content) -> None:
        self.name = content.name
        data = b"".join(content.blocks("workbook"))
        if data.startswith(b"PK"):  # all but the old .xls are zip archives
            unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
            limits.check_bytes(self.name, "workbook", unpacked, len(data))
        self.book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))

    def layouts(self) -> list[Layout]:
        return self._layouts(self._sheets(self.book.sheet_names))

    def cells(self, schema: Schema) -> Cells:
        named = [sheet for sheet in self.book.sheet_names if simplified(sheet) == schema.name]
        sheets = self._sheets(named or self.book.sheet_names)
        layouts = self._layouts(sheets)
        fits = [schema.fit(layout.headers) for layout in layouts]
        best = max(fits)
        layout = layouts[fits.index(best)]
        positions = schema.locate(layout.headers, self.name)
        for other, fit in zip(layouts, fits, strict=True):
            if other.sheet != layout.sheet and fit == best:
                raise InputError(
                    f"{self.name}: the sheets {layout.sheet!r} and {other.sheet!r} could both be the {schema.name} "
                    f"table. Put it on one sheet, and name that {schema.name!r}."
                )
        above = layout.header_row or 0
        rows = sheets[str(layout.sheet)].to_python(skip_empty_area=False)[above:]
        limits.check_shape(self.name, rows=len(rows))
        numbers = pd.RangeIndex(above + 1, above + len(rows) + 1)
        columns = {c: plain_column([row[at] for row in rows], numbers, c, self.name) for c, at in positions.items()}
        return Cells(self.name, pd.DataFrame(columns), Reading(layout, positions, len(rows)))

    def _sheets(self, names: list[str]) -> dict[str, python_calamine.CalamineSheet]:
        return {name: self.book.get_sheet_by_name(name, load_merged_cells=False) for name in names}

    def _layouts(self, sheets: dict[str, python_calamine.CalamineSheet]) -> list[Layout]:
        layouts = [
            Layout("workbook", [str(plain(cell)) for cell in row], number, sheet=name)
            for name, sheet in sheets.items()
            for number, row in enumerate(sheet.to_python(skip_empty_area=False, nrows=HEADER_WITHIN_ROWS), 1)
        ]
        if not layouts:
            raise empty(self.name)
        return layouts
