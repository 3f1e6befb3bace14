"""What the decision does to the lists. No user is named."""

from typing import Annotated

import pydantic
from pydantic import Field

from greentilt.store.summary.rows import Measured, Record

BeforeAndAfter = Annotated[list[float], Field(min_length=2, max_length=2)]


class SideEffects(Record):
    """What else the decision changes. `lists_changed` and `items_replaced` are shares."""

    coverage: BeforeAndAfter
    gini: BeforeAndAfter
    mean_price: BeforeAndAfter | None
    lists_changed: float
    items_replaced: float


class ExampleItem(Measured):
    """An item of the example, with a further key for each measure that is known of it."""

    item_id: str
    title: str
    category: str
    held_out: bool


class ExampleStep(Record):
    """The example's list at one setting, as positions in its items."""

    setting: float
    list: list[pydantic.NonNegativeInt]


class Example(Record):
    """One test user's list at many settings, from the baseline up."""

    items: list[ExampleItem]
    steps: list[ExampleStep]
