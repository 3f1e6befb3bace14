"""Where the footprints come from, and how far the saving rests on them."""

from pydantic import PositiveInt

from greentilt.store.summary.counts import Counts
from greentilt.store.summary.rows import CountedOn, Record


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
    """An item with its part of the footprint, before and after, as shares of the baseline's total."""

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


class CategoryShare(Record):
    """A category's share of the purchases, or of the items shown."""

    category: str
    before: float
    after: float


class CategoryMix(SavingSplit):
    """The parts of the headline's change, with the category that sheds most carbon and the one that gains most."""

    counted_on: CountedOn
    falls: CategoryShare | None
    rises: CategoryShare | None


class DominantItem(Record):
    """An item whose footprint alone could overturn a saving. The lists are held fixed.

    Attributes:
        counted_on: Which saving that is.
        followers: How many estimates have learnt from its footprint. The figures below count them with it.
        typical_kg: The median footprint of its kind, or of the catalog where the kind has too few items.
        share: Its part of the carbon, before or after, whichever is larger.
        change: The change in carbon as it is reported.
        without: That change among all other items. None if there are none.
        at_typical: That change if the item had the typical footprint.
    """

    item_id: str
    title: str
    kg_expected: float
    is_estimate: bool
    counted_on: CountedOn
    followers: int = 0
    typical_kg: float
    share: float
    change: float
    without: float | None
    at_typical: float | None


class Correction(Record):
    """A row of the corrections that the run read."""

    item_id: str | None
    category: str | None
    product_type: str | None
    mass_kg: float | None
    kg_co2e: float | None


class Review(Record):
    """The items to check, which carry the saving.

    Attributes:
        corrections: Those that the run read, which the list carries on. None if they are too many, or not known.
        file: The list's name in the run's folder. Formats 1 to 5 wrote none.
        checksum: Of that file as it was written, by which the next run knows whether it was filled in.
    """

    counted_on: CountedOn
    items: list[HeavyItem]
    corrections: list[Correction] | None
    file: str | None
    checksum: int | None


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
