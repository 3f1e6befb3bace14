"""Result tables as CSV or Parquet, by the file's ending."""

import pandas as pd

from greentilt.store.locations import Location

FORMULA_IN_TEXT = r"^([=+@\t\r-])"
# Ids such as -12 or -Ab3 must join the user's tables, and can call nothing in a spreadsheet.
FORMULA_IN_ID = r"^(=|[+@-].*[(|!])"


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
