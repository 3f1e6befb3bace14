"""Result tables as CSV or Parquet, by the file's ending."""

import os
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from greentilt.errors import InputError
from greentilt.store.locations import Location

FORMULA_IN_TEXT = r"^([=+@\t\r-])"
# Ids such as -12 or -Ab3 must join the user's tables, and can call nothing in a spreadsheet.
FORMULA_IN_ID = r"^(=|[+@-].*[(|!])"


def output_location(
    out: str | os.PathLike[str], inputs: Iterable[str | None] = (), endings: tuple[str, ...] = (".csv", ".parquet")
) -> Location:
    """Checked before the work, so that a slip costs nothing."""
    location = Location.parse(out)
    if not location.name.lower().endswith(endings) or location.is_folder():
        raise InputError(f"{os.fspath(out)}: the output is a file whose name ends in {' or '.join(endings)}.")
    refuse_overwriting(location, inputs)
    return location


def refuse_overwriting(output: Location, inputs: Iterable[str | None]) -> None:
    if os.path.realpath(output.path) in {os.path.realpath(Location.parse(each).path) for each in inputs if each}:
        raise InputError(f"{output} is one of the inputs, and would be lost. Choose another --out.")
    for parent in Path(output.path).parents if output.is_local else ():
        if parent.is_file():
            raise InputError(f"{parent} is a file, so nothing can be written inside it. Choose another --out.")


def write_table(frame: pd.DataFrame, location: Location) -> None:
    """In CSV, text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if location.name.lower().endswith(".parquet"):
        location.write_frame(frame)
        return
    guarded = {
        str(name): values.astype("str").str.replace(
            FORMULA_IN_ID if str(name).endswith("_id") else FORMULA_IN_TEXT, r"'\1", regex=True
        )
        for name, values in frame.items()
        if values.dtype.kind in "OU"
    }
    location.write_bytes(frame.assign(**guarded).to_csv(index=False).encode())
