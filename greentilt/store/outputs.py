"""What a run leaves at the top of its folder."""

import re
from collections.abc import Mapping, Sequence

import pandas as pd

from greentilt.data.tables.write import refuse_overwriting
from greentilt.errors import InputError
from greentilt.store.cache import StageCache, replace_outputs
from greentilt.store.locations import Location, json_bytes
from greentilt.store.summary import SUMMARY, Summary, read_summary

FOOTPRINTS, POINTS, LISTS, REPORT = "footprints.parquet", "points.parquet", "lists.parquet", "report.html"
TRIALS, WINNER, FAISS, PAPER_TABLES = "trials.parquet", "best.yaml", "faiss", "tables.md"
TABLES = FOOTPRINTS, POINTS, LISTS, TRIALS, PAPER_TABLES


def open_run_folder(out: Location, inputs: Sequence[str]) -> StageCache:
    """Refuses a place where the outputs would replace something that is not an earlier run's."""
    for name in TABLES:
        refuse_overwriting(out / name, inputs)
    if (out / SUMMARY).is_file():
        read_summary(out)
    elif not (out / "stages").is_folder():
        for name in (*TABLES, REPORT, WINNER):
            if (out / name).is_file():
                raise InputError(f"{out / name} is not from a run, and would be replaced. Choose another --out.")
    return StageCache(out)


def publish(out: Location, files: Mapping[str, bytes], summary: Summary) -> None:
    """Only now, with every stage done, are earlier outputs replaced. The summary goes last.

    What only an earlier run wrote is removed, lest it pass for this one's; its stage still holds it. The winner of
    `tune` stays, since it is a config to run with.
    """
    earlier = read_summary(out)["outputs"] if (out / SUMMARY).is_file() else []
    stale = [name for name in earlier if name in TABLES or re.fullmatch(rf"{FAISS}/\w+/\w+\.\w+", name)]
    replace_outputs(out, {**dict.fromkeys(stale), **files, SUMMARY: json_bytes(summary)})


def read_output(out: Location, name: str) -> pd.DataFrame:
    try:
        return (out / name).read_frame()
    except (OSError, ValueError) as error:
        raise InputError(f"{out / name} is missing or damaged. Repeat the command that made the folder.") from error
