"""Opens a folder's summary."""

from typing import Any

from pydantic_core import from_json

from greentilt.errors import InputError
from greentilt.store.locations import Location
from greentilt.store.migrations import FORMAT, migrate
from greentilt.store.privacy import withheld_from
from greentilt.store.summary.documents import RunSummary, StudySummary, Summary

SUMMARY = "summary.json"


def read_summary(folder: Location) -> Summary:
    """The summary of the finished run or study in a folder, migrated if it has an older format.

    Raises:
        InputError: The file is missing, damaged or of a newer format. The message is one line.
    """
    file = folder / SUMMARY
    if not file.is_file():
        raise InputError(f"{folder} has no {SUMMARY}. Give the --out folder of a finished run, train or sweep.")
    try:
        content = from_json(file.read_bytes(), allow_inf_nan=False)
        if content["format"] <= FORMAT:
            return _validated(migrate(content) | withheld_from(folder))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        remedy = "Move it away and repeat the command that made the folder, or use another folder."
        raise InputError(f"{file} is damaged, or not greentilt's. {remedy}") from error
    raise InputError(f"{file} has format {content['format']}; this release reads {FORMAT}. Upgrade greentilt.")


def _validated(content: dict[str, Any]) -> Summary:
    """In a file no value is converted, and no key is left to its default."""
    model = StudySummary if "catalogs" in content else RunSummary
    if content["format"] != FORMAT or content.keys() != model.model_fields.keys():
        raise ValueError("these are not the keys of a summary")
    return model.model_validate(content, strict=True)
