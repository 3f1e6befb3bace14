"""What a run read and wrote, in numbers."""

from pydantic import JsonValue

from greentilt.store.summary.rows import Record

Counts = dict[str, int]


class DataCounts(Record):
    """What the run's data held.

    Attributes:
        events: By split.
        dropped: Events, by cause.
        without_history: The share of test users without history, or without candidates in a sweep.
        unknown_values: By indicator, the items that have no value.
        tables: By table, its `rows` and the rows dropped or changed, by cause.
        ordered_by_time: None where no interactions were read.
        guest_baskets: The orders without a customer.
        decisions: What was decided from the log, as sentences.
    """

    users: int
    items: int
    events: Counts
    dropped: Counts
    without_history: float
    items_not_in_catalog: int
    unknown_values: Counts
    tables: dict[str, Counts]
    ordered_by_time: bool | None
    guest_baskets: int
    decisions: list[str]


class Money(Record):
    """What revenue is counted in: prices or margins, and the code of the currency if a table states it."""

    currency: str | None
    is_margin: bool


class ListCounts(Record):
    """The lists written, and those of them that fell back on popular items."""

    users: int
    fallback_users: int


class Unknown(Record):
    """How many of the run's users and items an imported model has never met."""

    users: int
    items: int


class Imported(Record):
    """A RecBole checkpoint that was used in place of training."""

    backbone: str
    unknown: Unknown


class Tuning(Record):
    """A search: the winner's values by dotted name, the names searched, trials by status, and the logs' folder."""

    winner: dict[str, JsonValue]
    space: list[str]
    trials: int
    statuses: Counts
    tensorboard: str
