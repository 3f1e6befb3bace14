"""The review list of a run's folder. One that somebody has filled in is never replaced."""

import zlib
from itertools import takewhile

import pandas as pd

from greentilt.data.tables.products.corrections import read_corrections
from greentilt.errors import InputError
from greentilt.pipeline.influence import records
from greentilt.pipeline.prepare import Prepared
from greentilt.progress import logger
from greentilt.report.review import as_csv
from greentilt.store.locations import Location
from greentilt.store.outputs import last_review, review_name, review_names
from greentilt.store.summary import Correction, CountedOn, HeavyItem, Review

MOST_CORRECTIONS = 2000  # that a summary, and so the report's download, holds


def review_of(run: Prepared, items: list[HeavyItem], counted_on: CountedOn) -> tuple[Review, dict[str, bytes]]:
    """The summary's record, and the list's content by the name to write it under."""
    given, out = run.tables.get("corrections"), run.cache.root
    corrections = _corrections(given.frame) if given else []
    content = as_csv(items, corrections, run.config.read.decimal)
    name = review_name(out, content, run.files)
    for kept in takewhile(lambda each: each != name, review_names()):
        if _holds_others(out / kept, corrections, run):
            logger.warning(f"{out / kept} holds corrections that this run did not use. To use them, add --corrections.")
    _warn_of_dropped(last_review(out), corrections)
    review = Review(
        counted_on=counted_on,
        items=items,
        corrections=corrections if len(corrections) <= MOST_CORRECTIONS else None,
        file=name,
        checksum=zlib.crc32(content),
    )
    return review, {name: content}


def _warn_of_dropped(earlier: Review | None, corrections: list[Correction]) -> None:
    before = earlier.corrections or [] if earlier else []
    if dropped := {each.item_id or each.category for each in before} - {
        each.item_id or each.category for each in corrections
    }:
        logger.warning(f"Items or categories that the last run here corrected, and this one does not: {len(dropped):,}")


def _corrections(rows: pd.DataFrame) -> list[Correction]:
    return [Correction(**row) for row in records(rows.rename(columns={"weight_kg": "mass_kg"}).drop(columns="row"))]


def _holds_others(file: Location, used: list[Correction], run: Prepared) -> bool:
    try:
        return not set(used).issuperset(_corrections(read_corrections(str(file), run.config.read).frame))
    except InputError:  # filled in wrongly, or another file of that name
        return True
