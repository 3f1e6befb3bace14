"""Where the footprints come from, and how far the saving rests on them."""

from pydantic import PositiveInt

from greentilt.store.summary.counts import Counts
from greentilt.store.summary.rows import Record


class ItemFootprint(Record, extra="allow"):
    """A row of `footprints.parquet`. The columns that are not named here are kept too."""

    item_id: str
    title: str
    kg_expected: float
    kg_low: float
    kg_high: float
    source: str
    evidence: str


class HeavyItem(ItemFootprint):
    """An item with its part of the footprint shown, before and after, as shares of the baseline's total."""

    share_before: float
    share_after: float


class ItemToMeasure(ItemFootprint):
    """An item with the share by which measuring it, and all above it, narrows the footprints' part of the interval."""

    narrowing: float


class LifeCycleSplit(Record):
    """A figure's parts: `making` with transport and disposal, `use`, and the footprints that are `unsplit`."""

    making: float
    use: float
    unsplit: float


class FootprintFacts(Record):
    """Where the footprints come from, and which of them matter.

    Attributes:
        sources: Items, by the source of their footprint.
        llm_fallbacks: LLM replies that were not used, by cause.
        estimated_share: The share of the footprint shown that is not measured.
        shrinks_errors: False if any estimate comes from an estimator that does not allow for its own errors.
        life_cycle: The shares in the footprint of one unit of every item. None if no footprint has parts.
        life_cycle_change: The parts of the decision's `kg_change`.
    """

    sources: dict[str, PositiveInt]
    llm_fallbacks: Counts
    estimated_share: float | None
    heaviest: list[HeavyItem]
    worth_measuring: list[ItemToMeasure]
    shrinks_errors: bool
    life_cycle: LifeCycleSplit | None
    life_cycle_change: LifeCycleSplit | None


class SavingSplit(Record):
    """The two parts of the change in footprint: other items `within` a category, and another `mix` of categories."""

    within: float
    mix: float


class BackTest(Record):
    """The change that estimates `claimed` among the `hidden` measured items, its interval, and the `true` change.

    These four are None where the lists show no hidden item. Those items fill `measured_share` of the baseline's lists.
    """

    hidden: int
    measured_share: float
    claimed: float | None
    low: float | None
    high: float | None
    true: float | None
