"""No command replaces a file that it or the run has read, or that an earlier call of the same command did not write."""

import io
import os
import re
import zipfile
from collections.abc import Callable, Iterable
from pathlib import PurePosixPath

import pyarrow as pa
import pyarrow.parquet as pq

from greentilt.errors import InputError
from greentilt.store.cache import STAGES
from greentilt.store.locations import Location
from greentilt.store.summary import SUMMARY

FOOTPRINTS, POINTS, LISTS, REPORT = "footprints.parquet", "points.parquet", "lists.parquet", "report.html"
TRIALS, WINNER, FAISS, PAPER_TABLES = "trials.parquet", "best.yaml", "faiss", "tables.md"
FINETUNE = "grace-rerun.yaml"
RUN_FILES = FOOTPRINTS, POINTS, LISTS, REPORT, TRIALS, WINNER, PAPER_TABLES, SUMMARY, FAISS, STAGES
CHECKPOINT_MARK = b"Exported by greentilt"  # the comment that ends the zip archive

Recogniser = Callable[[Location], bool]


def _with_columns(pattern: str) -> Recogniser:
    """Knows a CSV or Parquet table by its column names, joined by commas."""

    def recognise(file: Location) -> bool:
        with file.filesystem.open_input_file(file.path) as stream:
            try:
                header = ",".join(pq.read_schema(stream).names)
            except pa.ArrowInvalid:
                line = stream.read_at(4096, 0).decode("utf-8-sig", errors="replace").partition("\n")[0]
                header = re.sub(r"[;\t]", ",", re.sub(r'["\r]', "", line))  # however a spreadsheet has saved it
        return re.fullmatch(pattern, header) is not None

    return recognise


def _holding(*marks: bytes) -> Recogniser:
    return lambda file: any(mark in file.read_bytes() for mark in marks)


is_lists = _with_columns(r"user_id,rank,item_id,score,kg_co2e\b.*")
is_footprints = _with_columns(
    r"item_id,kg_co2e,kg_low,kg_high,kg_expected,source,evidence,.*(title|catalog_doubt|as_written)"
)
is_predictions = _with_columns(r"title,category,true_kg_co2e,.*")
is_alternatives = _with_columns(r"item_id,title,rank,alternative_id,alternative_title,kg_saved,.*,reason")
is_page = _holding(
    b"""content="default-src 'unsafe-inline' data: blob:">""",
    b".kicker { color: #16784b; font-weight: 600; margin: 0; }",  # in the reports of format 1
)
is_export = _holding(CHECKPOINT_MARK)
RUN_OUTPUTS: dict[str, Recogniser] = {
    LISTS: is_lists,
    FOOTPRINTS: is_footprints,
    REPORT: is_page,
    POINTS: _with_columns(r"(catalog,)?backbone,method,split,setting,.*"),
    TRIALS: _with_columns(r"trial,.*,status,reason,checkpoints,winner,.*"),
    WINNER: _holding(b"\nheldout: "),
}


def marked_as_export(checkpoint: bytes) -> bytes:
    """A .pth file that `is_export` recognises. Its content alone would not tell it from a user's own checkpoint."""
    buffer = io.BytesIO(checkpoint)
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.comment = CHECKPOINT_MARK
    return buffer.getvalue()


def is_run_folder(folder: Location) -> bool:
    """Whether a run has finished or begun here. Another program's `stages` folder or summary does not count."""
    has_summary = (folder / SUMMARY).is_file() and b'"greentilt": ' in (folder / SUMMARY).read_bytes()
    return has_summary or any(re.fullmatch(r".+-[0-9a-f]{16}", name) for name in (folder / STAGES).folder_names())


def output_file(out: str, endings: tuple[str, ...], is_own: Recogniser, inputs: Iterable[str] = ()) -> Location:
    """Where a command may write its one output. Call it before the work, so that a slip costs nothing.

    Args:
        out: The path or URL that the user gave.
        endings: Those that the file's name may have.
        is_own: Whether an existing file is an earlier output of this command.
        inputs: The files that the command or its run reads.
    """
    file = Location.parse(out)
    if not file.name.lower().endswith(endings) or file.is_folder():
        raise InputError(f"{out}: the output is a file whose name ends in {' or '.join(endings)}.")
    refuse_replacing(file, is_own, inputs)
    path = PurePosixPath(_real_path(file))
    for each in (path, *path.parents):
        folder = Location(file.filesystem, str(each.parent))
        if each.name in RUN_FILES and is_run_folder(folder):
            raise InputError(f"{file} belongs to the run in {folder}. Choose another --out.")
    return file


def refuse_replacing(file: Location, is_own: Recogniser, inputs: Iterable[str]) -> None:
    """Raise an `InputError` if writing `file` would lose an input, or anything but an earlier output."""
    if is_input(file, inputs):
        raise InputError(f"{file} is one of the inputs, and would be lost. Choose another --out.")
    for parent in PurePosixPath(file.path).parents if file.is_local else ():
        if os.path.isfile(parent):
            raise InputError(f"{parent} is a file, so nothing can be written inside it. Choose another --out.")
    if file.is_folder() or (file.size() and not is_own(file)):
        raise InputError(
            f"{file} is not an earlier output of this command, and would be replaced. Move it, or choose another --out."
        )


def is_input(file: Location, inputs: Iterable[str]) -> bool:
    """Whether one of the paths `inputs` leads to this file."""
    return _real_path(file) in {_real_path(Location.parse(each)) for each in inputs}


def _real_path(file: Location) -> str:
    return os.path.realpath(file.path) if file.is_local else file.path
