"""A summary and its report get passed around, so they hold no user's id. Settings and paths may, and are held back."""

import re
from typing import Any

from greentilt.store.cache import STAGES
from greentilt.store.locations import Location

WITHHELD = f"{STAGES}/withheld.json"  # the keys of the summary that lost something, whole
MARK = "(withheld)"
EMAIL = re.compile(r"""[^\s/\\@'"]{1,100}@[^\s/\\@'"]{1,200}\.[A-Za-z]{2,}""")
_KEYS = "config", "inputs", "data", "label"  # `data` counts dropped rows by cause, and a cause may quote a setting


def parted(summary: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """A summary's content without ids, and those of its keys that this changed, as they were."""
    public = summary | {key: without_ids(summary[key]) for key in _KEYS if key in summary}
    if "catalogs" in summary:
        public["catalogs"] = {name: parted(run)[0] for name, run in summary["catalogs"].items()}
    return public, {key: value for key, value in summary.items() if public[key] != value}


def withheld_from(folder: Location) -> dict[str, Any]:
    """What the summary in a folder held back. Later commands need it to read files as the run did."""
    return (folder / WITHHELD).read_json() if (folder / WITHHELD).is_file() else {}


def without_ids(value: Any) -> Any:
    """Plain values without the ids that stand for guests, and without any email address."""
    match value:
        case str():
            return EMAIL.sub(MARK, value)
        case list():
            return list(map(without_ids, value))
        case dict():
            return {
                without_ids(key): MARK if _lists_guests(key, each) else without_ids(each) for key, each in value.items()
            }
    return value


def _lists_guests(key: str, value: Any) -> bool:
    """A catalog's settings may have dotted names."""
    return key.rpartition(".")[2] == "guests" and isinstance(value, list) and bool(value)
