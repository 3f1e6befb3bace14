"""The most that a table may hold. Each limit is above the largest category of Amazon Reviews 2023."""

from greentilt.errors import InputError

MIB, GIB = 1 << 20, 1 << 30

MAX_ROWS = 500_000_000
MAX_COLUMNS = 16_384  # a spreadsheet's width
MAX_ROW_BYTES = 16 * MIB
MAX_HEADER_BYTES = MIB // 4  # with the rows above it
HEADER_WITHIN_ROWS = 50
MAX_BYTES = {  # unpacked; lower for formats that take more memory per byte
    "JSON Lines": 64 * GIB,
    "XML": 64 * GIB,
    "Parquet": 64 * GIB,
    "DataFrame": 64 * GIB,
    "delimited text": 16 * GIB,
    "JSON array": 2 * GIB,
    "workbook": 2 * GIB,
}
MAX_COMPRESSION_RATIO = 200  # real tables have 3 to 20
ANY_RATIO_UP_TO_BYTES = 64 * MIB
SAMPLE_ROWS = 10_000
SAMPLE_BYTES = 8 * MIB  # a sample of long rows ends at about this size


def check_bytes(name: str, kind: str, unpacked: int, packed: int | None = None) -> None:
    """Refuse a source that is too large for its format, or that unpacks to far more than its size.

    Args:
        name: The source, for the message.
        kind: Its format, a key of `MAX_BYTES`.
        unpacked: The bytes of its content.
        packed: The bytes that this content was unpacked from, where that is known.
    """
    if unpacked > MAX_BYTES[kind]:
        raise InputError(
            f"{name} holds more than {MAX_BYTES[kind] / GIB:g} GiB, the limit for its format ({kind}). "
            "Keep only the columns and rows that you need, and save them as Parquet."
        )
    if packed is not None and unpacked > max(ANY_RATIO_UP_TO_BYTES, MAX_COMPRESSION_RATIO * packed):
        raise InputError(
            f"{name} unpacks to more than {MAX_COMPRESSION_RATIO} times its size. "
            "If that is right, unpack it first, or save it as plain CSV."
        )


def check_shape(name: str, rows: int = 0, columns: int = 0) -> None:
    """Refuse a source with too many rows or columns."""
    if rows > MAX_ROWS:
        raise InputError(f"{name} has more than {MAX_ROWS:,} rows. Keep a shorter period or fewer users.")
    if columns > MAX_COLUMNS:
        raise InputError(f"{name} has more than {MAX_COLUMNS:,} columns. Keep those that you need.")


def row_too_long(where: str) -> InputError:
    """The error for a row of more than `MAX_ROW_BYTES`."""
    return InputError(
        f"{where}: a row is longer than {MAX_ROW_BYTES / MIB:g} MiB. Shorten its text, or close the quote left open."
    )
