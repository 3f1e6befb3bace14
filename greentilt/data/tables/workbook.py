"""Spreadsheets: finding the sheet and its header."""

import io
import re
import zipfile
from collections.abc import Callable
from functools import cache, partial

import pandas as pd
import python_calamine

from greentilt.data.tables import limits
from greentilt.data.tables.cells import Layout, Reading, plain_cell, plain_column
from greentilt.data.tables.content import Content, empty_file
from greentilt.data.tables.schema import header_key
from greentilt.data.tables.selection import Selection
from greentilt.errors import InputError

type SheetLoader = Callable[[str], python_calamine.CalamineSheet]


class WorkbookReader:
    """Reads the sheet that is named after the table, or else the one whose header fits it best."""

    def __init__(self, content: Content) -> None:
        self.name = content.name
        data = b"".join(content.blocks("workbook"))
        if data.startswith(b"PK"):  # all but the old .xls are zip archives
            unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
            limits.check_bytes(self.name, "workbook", unpacked, len(data))
        self.data = data

    def layouts(self) -> list[Layout]:
        return self._layouts(*_open(_shortened(self.data)), None)

    def sample(self, selection: Selection) -> tuple[Layout, pd.DataFrame]:
        sheets, load_sheet = _open(_shortened(self.data))
        layout = max(self._layouts(sheets, load_sheet, selection.schema.name), key=selection.header_score)
        positions = {str(position): position for position in range(len(layout.headers))}
        return layout, self._cells(load_sheet, layout, positions, limits.HEADER_WITHIN_ROWS + limits.SAMPLE_ROWS)

    def read(self, selection: Selection) -> tuple[pd.DataFrame, Reading]:
        (sheets, load_sheet), role = _open(self.data), selection.schema.name
        layout, *others = sorted(self._layouts(sheets, load_sheet, role), key=selection.header_score, reverse=True)
        positions = selection.locate(layout.headers, self.name)
        rival = next((other for other in others if other.sheet != layout.sheet), None)
        if rival and selection.header_score(rival) == selection.header_score(layout):
            raise InputError(
                f"{self.name}: the sheets {layout.sheet!r} and {rival.sheet!r} could both be the {role} "
                f"table. Put it on one sheet, and name that {role!r}."
            )
        frame = self._cells(load_sheet, layout, positions, None)
        return frame, Reading(layout, positions, len(frame))

    def _layouts(self, sheets: list[str], load_sheet: SheetLoader, role: str | None) -> list[Layout]:
        """The first rows of the sheets named `role`, or of all sheets if there is none."""
        layouts = []
        for sheet in [sheet for sheet in sheets if header_key(sheet) == role] or sheets:
            rows = load_sheet(sheet).to_python(skip_empty_area=False, nrows=limits.HEADER_WITHIN_ROWS)
            for number, row in enumerate(rows, 1):
                layouts.append(Layout("workbook", [str(plain_cell(cell)) for cell in row], number, sheet=sheet))
        if not layouts:
            raise empty_file(self.name)
        return layouts

    def _cells(
        self, load_sheet: SheetLoader, layout: Layout, positions: dict[str, int], last_row: int | None
    ) -> pd.DataFrame:
        rows = load_sheet(str(layout.sheet)).to_python(skip_empty_area=False, nrows=last_row)[layout.header_row :]
        limits.check_shape(self.name, len(rows))
        numbers = pd.RangeIndex(len(rows)) + layout.header_row + 1
        columns = {
            column: plain_column([row[position] for row in rows], numbers, column, self.name)
            for column, position in positions.items()
        }
        return pd.DataFrame(columns)


def _open(data: bytes) -> tuple[list[str], SheetLoader]:
    book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
    return book.sheet_names, cache(partial(book.get_sheet_by_name, load_merged_cells=False))


def _shortened(data: bytes) -> bytes:
    """An .xlsx workbook with only the first rows of its long sheets, since a sheet is always loaded whole."""
    if not data.startswith(b"PK"):
        return data
    book, copy = zipfile.ZipFile(io.BytesIO(data)), io.BytesIO()
    sheets = (each for each in book.infolist() if re.fullmatch(r"xl/worksheets/[^/]+\.xml", each.filename))
    long_sheets = {each.filename for each in sheets if each.file_size > limits.SAMPLE_BYTES}
    if not long_sheets:
        return data
    with zipfile.ZipFile(copy, "w") as shortened:
        for name in dict.fromkeys(book.namelist()):
            rows = book.open(name).read(limits.SAMPLE_BYTES).rpartition(b"</row>")[0] if name in long_sheets else b""
            shortened.writestr(name, rows + b"</row></sheetData></worksheet>" if rows else book.read(name))
    return copy.getvalue()
