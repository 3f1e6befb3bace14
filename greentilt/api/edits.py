"""Refuses to pass over or replace a footprints file that was edited after it was written."""

import zlib
from collections.abc import Collection

import pandas as pd

from greentilt.data.as_written import AS_WRITTEN, edited_numbers
from greentilt.data.tables.products.estimates import EDITED
from greentilt.data.tables.products.items import read_items
from greentilt.data.tables.write import write_table
from greentilt.errors import InputError
from greentilt.store.cache import STAGES
from greentilt.store.locations import Location
from greentilt.store.ownership import FOOTPRINTS, is_footprints
from greentilt.store.summary import SUMMARY, RunSummary, read_summary


def refuse_edits_in_run(folder: Location, inputs: Collection[str] = ()) -> None:
    """A run rests on its own copy of the footprints, so an edit in its folder would count for nothing.

    `inputs` are the files that the command reads, whose edits do count.
    """
    summary = read_summary(folder) if (folder / SUMMARY).is_file() else None
    if summary is not None and not isinstance(summary, RunSummary):
        for name in summary.catalogs:
            refuse_edits_in_run(folder / name)
    stage = summary.stages.footprints if isinstance(summary, RunSummary) else None
    original = folder / STAGES / stage / FOOTPRINTS if stage else None
    for file in (folder / FOOTPRINTS, folder / "footprints.csv"):
        if str(file) in inputs or not file.size():
            continue
        if _differs(file, original) if original and file.name == FOOTPRINTS else _shows_edits(file):
            raise InputError(
                f"{file} was edited, but the run does not read it. Move it out of the folder, and repeat the run "
                "with your changes as --corrections. To drop them, delete the file."
            )


def refuse_replacing_edits(file: Location, records: Location) -> None:
    """For the output of `estimate`. A checksum in the folder `records` spares it the reading of an untouched file."""
    if file.size() and not _record(file, records).holds(_checksum(file)) and _shows_edits(file):
        raise InputError(
            f"{file} was edited, and the edits would be lost. Pass it as --corrections with another --out. To drop "
            "them, delete the file."
        )


def write_footprints(footprints: pd.DataFrame, file: Location, records: Location) -> None:
    """Write the output of `estimate`, and its checksum for `refuse_replacing_edits`."""
    write_table(footprints, file)
    _record(file, records).write_bytes(_checksum(file))


def _record(file: Location, records: Location) -> Location:
    return records / f"{file.name}.crc32"


def _checksum(file: Location) -> bytes:
    return f"{zlib.crc32(file.read_bytes()):08x}".encode()


def _shows_edits(file: Location) -> bool:
    try:
        return is_footprints(file) and EDITED in read_items(str(file)).counts
    except InputError:  # an edit that cannot be honoured
        return True


def _differs(file: Location, original: Location) -> bool:
    """Whether a run's output says anything else than the run's own copy, which also serves earlier formats."""
    try:
        if file.holds(original.read_bytes()):
            return False
        table, written = (each.read_frame().set_index("item_id") for each in (file, original))
    except OSError, ValueError, KeyError:  # damage is no edit, and is repaired or refused elsewhere
        return False
    if not table.index.is_unique or set(table.index) != set(written.index):
        return True
    table = table.loc[written.index, table.columns.intersection(written.columns).difference([AS_WRITTEN])]
    numbers = table.select_dtypes("number")
    words = table.drop(columns=numbers.columns).fillna("")
    return bool((words != written[words.columns]).any(axis=None) or edited_numbers(numbers, written).any(axis=None))
