"""Held-out events that come as a shop's order lines. They are read as a log is."""

from dataclasses import replace

from greentilt.data.tables import schemas
from greentilt.data.tables.columns import looks
from greentilt.data.tables.columns.choice import ColumnChoice
from greentilt.data.tables.formats import Source, source_name
from greentilt.data.tables.orders.interactions import read_interactions
from greentilt.data.tables.schema import USER_AND_ITEM
from greentilt.data.tables.settings import ReadSettings
from greentilt.data.tables.table import Table
from greentilt.errors import InputError

ORDER_WORDS = "order_id", "quantity", "event", "status", "cancelled"


def read_purchases(source: Source, settings: ReadSettings) -> Table | None:
    """The shoppers' purchases that were not undone, as `user_id` and `item_id`. None if these are no order lines."""
    ids = {column: header for column, header in settings.columns.get("heldout", {}).items() if column in USER_AND_ITEM}
    columns = settings.columns.get("interactions", {}) | ids

    def as_log(**more: None) -> ReadSettings:
        rows = settings.rows.get("heldout", {})
        return settings.model_copy(update={"columns": {"interactions": columns | more}, "rows": {"interactions": rows}})

    choice = ColumnChoice(source, schemas.INTERACTIONS, as_log())
    has_returns = any("return" in looks.meanings("events", choice.values(at)) for at in choice.named("kind"))
    if not (choice.named(*ORDER_WORDS) or choice.chosen.keys() & ORDER_WORDS or has_returns):
        return None
    try:
        log = read_interactions(source, as_log())
    except InputError:  # times only put returns in order, so unclear ones need not be settled
        log = read_interactions(source, as_log(timestamp=None))
    is_guest = log.frame["user_id"] == ""
    is_purchase = log.frame.get("purchase", ~is_guest)
    is_weaker = ~is_guest & ~is_purchase & is_purchase.any()  # a log of clicks alone is judged on its clicks
    dropped = {"guest's row, dropped": is_guest.sum(), "event that is no purchase, dropped": is_weaker.sum()}
    counts = {cause: count for cause, count in log.counts.items() if not cause.startswith("guest")}
    counts |= {cause: int(count) for cause, count in dropped.items() if count}
    frame = log.frame.loc[~is_guest & ~is_weaker, list(USER_AND_ITEM)].reset_index(drop=True)
    name = source_name(source, "heldout")
    if frame.empty:
        raise InputError(f"{name}: no purchase has a customer. Set read.columns.heldout.user_id to their column.")
    return Table(name, frame, counts, replace(log.reading, table="heldout"))
