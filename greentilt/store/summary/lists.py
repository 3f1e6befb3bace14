"""What the decision does to the lists. No user is named."""

from typing import Annotated, Self

import pydantic
from pydantic import Field, model_validator

from greentilt.store.summary.rows import Measured, Record

BeforeAndAfter = Annotated[list[float], Field(min_length=2, max_length=2)]


class SideEffects(Record):
    """What else the decision changes. `lists_changed` and `items_replaced` are shares."""

    coverage: BeforeAndAfter
    gini: BeforeAndAfter
    mean_price: BeforeAndAfter | None
    lists_changed: float
    items_replaced: float


class ListedItem(Measured):
    """An item, with a further key for each measure that is known of it. Formats 1 to 5 did not mark estimates."""

    item_id: str
    title: str
    category: str
    is_estimate: bool | None = None


class ExampleItem(ListedItem):
    """An item of the example."""

    held_out: bool


class ExampleStep(Record):
    """The example's list at one setting, as positions in its items."""

    setting: float
    list: list[pydantic.NonNegativeInt]


class Example(Record):
    """One test user's list at many settings, from the baseline up."""

    items: list[ExampleItem]
    steps: list[ExampleStep]


class Shopper(Record):
    """A test user's last events, newest first, their two lists, and the listed items that they went on to choose.

    All are positions in `Shoppers.items`.
    """

    history: list[pydantic.NonNegativeInt]
    before: list[pydantic.NonNegativeInt]
    after: list[pydantic.NonNegativeInt]
    chosen: list[pydantic.NonNegativeInt]


class Shoppers(Record):
    """Test users from the largest saving to the smallest, and the items that they name."""

    items: list[ListedItem]
    sample: list[Shopper]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if any(at >= len(self.items) for each in self.sample for at in (*each.history, *each.before, *each.after)):
            raise ValueError("a shopper names an item that is not held")
        return self


class ExposedItem(ListedItem):
    """An item, with the shares of the test lists that show it."""

    before: float
    after: float


class Exposure(Record):
    """The items that gain most exposure, and those that lose most."""

    gains: list[ExposedItem]
    losses: list[ExposedItem]
