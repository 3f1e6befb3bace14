"""The most that a table may hold. Each limit is above the largest category of Amazon Reviews 2023."""

from greentilt.errors import InputError

MIB, GIB = 1 << 20, 1 << 30

MOST_ROWS = 500_000_000
MOST_COLUMNS = 16_384  # a spreadsheet's width
LONGEST_ROW = 16 * MIB
LONGEST_HEADER = MIB // 4  # with the rows above it
# Unpacked bytes, by how much memory a byte of the format costs.
MOST_BYTES = {
    "JSON Lines": 64 * GIB,
    "Parquet": 64 * GIB,
    "DataFrame": 64 * GIB,
    "delimited text": 16 * GIB,
    "JSON array": 2 * GIB,
    "workbook": 2 * GIB,
}
MOST_PACKING = 200  # tables pack 3 to 20 times
ANY_PACKING_UP_TO = 64 * MIB


def check_bytes(name: str, kind: str, unpacked: int, packed: int | None = None) -> None:
    if unpacked > MOST_BYTES[kind]:
        raise InputError(
            f"{name} holds more than {MOST_BYTES[kind] / GIB:g} GiB, the limit for its format ({kind}). "
            "Keep only the columns and rows that you need, and save them as Parquet."
        )
    if packed is not None and unpacked > max(ANY_PACKING_UP_TO, MOST_PACKING * packed):
        raise InputError(
            f"{name} unpacks to more than {MOST_PACKING} times its size. If that is right, unpack it first, or save "
            "it as plain CSV."
        )


def check_shape(name: str, rows: int = 0, columns: int = 0) -> None:
    if rows > MOST_ROWS:
        raise InputError(f"{name} has more than {MOST_ROWS:,} rows. Keep a shorter period or fewer users.")
    if columns > MOST_COLUMNS:
        raise InputError(f"{name} has more than {MOST_COLUMNS:,} columns. Keep those that you need.")


def too_long(where: str) -> InputError:
    return InputError(
        f"{where}: a row is longer than {LONGEST_ROW / MIB:g} MiB. Shorten its text, or close the quote left open."
    )
