"""What a run leaves at the top of its folder."""

import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count

import pandas as pd

from greentilt.errors import InputError
from greentilt.store.claims import claimed
from greentilt.store.locations import Location, json_bytes
from greentilt.store.ownership import (
    FAISS,
    FINETUNE,
    FOOTPRINTS,
    LISTS,
    PAPER_TABLES,
    POINTS,
    REPORT,
    RUN_OUTPUTS,
    TRIALS,
    is_input,
    is_run_folder,
    refuse_replacing,
)
from greentilt.store.privacy import WITHHELD, parted
from greentilt.store.summary import SUMMARY, Review, RunSummary, Summary, read_summary

# A summary may have been edited, so only such names are ever deleted. The winner of `tune` stays, to run with.
_REMOVABLE = re.compile(rf"{FOOTPRINTS}|{POINTS}|{LISTS}|{TRIALS}|{PAPER_TABLES}|{FINETUNE}|{FAISS}/[\w-]+/\w+\.\w+")


def check_outputs(out: Location, names: Iterable[str], inputs: Sequence[str]) -> list[str]:
    """Refuse a folder in which these outputs would replace an input, or a file that is not an earlier run's.

    Returns:
        The outputs of the last run that finished there.
    """
    earlier = [*read_summary(out).outputs, REPORT] if (out / SUMMARY).is_file() else []

    def is_own(file: Location) -> bool:
        name = file.path.removeprefix(f"{out.path}/")
        if name not in RUN_OUTPUTS:
            return name in earlier
        # Without a summary, a run may have stopped while it replaced its outputs. `estimate` writes footprints too.
        from_estimate = name == FOOTPRINTS and earlier and name not in earlier
        return not from_estimate and is_run_folder(out) and RUN_OUTPUTS[name](file)

    for name in names:
        refuse_replacing(out / name, is_own, inputs)
    return earlier


def publish_outputs(out: Location, files: Mapping[str, bytes], summary: Summary) -> None:
    """Replace the earlier run's outputs with `files` and then the summary.

    An output that only the earlier run wrote is removed, so that it cannot pass for this run's.
    """
    earlier = check_outputs(out, [name for name, data in files.items() if not (out / name).holds(data)], summary.inputs)
    stale = [name for name in earlier if _REMOVABLE.fullmatch(name) and name not in files]
    check_outputs(out, stale, summary.inputs)
    stale += [name for name in _replaceable_reviews(out, summary.inputs) if name not in files]
    public, withheld = parted(summary.to_json())
    private = {WITHHELD: json_bytes(withheld) if withheld else None}
    replace_outputs(out, {**dict.fromkeys(stale), **files, **private, SUMMARY: json_bytes(public)})


def review_names() -> Iterator[str]:
    """review.csv, review-2.csv and so on, without end."""
    return (f"review{f'-{number}' if number > 1 else ''}.csv" for number in count(1))


def review_name(out: Location, content: bytes, inputs: Sequence[str]) -> str:
    """The first name for a review list at which it replaces nothing that somebody wrote, and no input."""
    replaceable = _replaceable_reviews(out, inputs)

    def is_free(file: Location) -> bool:
        is_absent = not (file.is_file() or file.is_folder())
        return is_absent or file.name in replaceable or (file.holds(content) and not is_input(file, inputs))

    return next(name for name in review_names() if is_free(out / name))


def last_review(out: Location) -> Review | None:
    """That of the last run that finished in the folder."""
    earlier = read_summary(out) if (out / SUMMARY).is_file() else None
    return earlier.review if isinstance(earlier, RunSummary) else None


def _replaceable_reviews(out: Location, inputs: Sequence[str]) -> list[str]:
    """The review list of the last run in the folder, if it is as that run wrote it and is no input."""
    review = last_review(out)
    if not (review and review.file and re.fullmatch(r"review(-\d+)?\.csv", review.file)):
        return []
    file = out / review.file
    is_untouched = file.is_file() and zlib.crc32(file.read_bytes()) == review.checksum
    return [review.file] if is_untouched and not is_input(file, inputs) else []


def replace_outputs(folder: Location, files: Mapping[str, bytes | None]) -> None:
    """Replace a set of files, of which the last vouches for the rest. None deletes one; an equal one is left alone."""

    def changed() -> dict[str, bytes | None]:
        return {name: data for name, data in files.items() if not (folder / name).holds(data)}

    if changed():
        with claimed(folder):
            folder.delete_partial_files()
            *_, last = files
            folder.replace_files(changed() | {last: files[last]})


def read_output(out: Location, name: str) -> pd.DataFrame:
    """One of a run's Parquet outputs."""
    try:
        return (out / name).read_frame()
    except (OSError, ValueError) as error:
        raise InputError(f"{out / name} is missing or damaged. Repeat the command that made the folder.") from error
