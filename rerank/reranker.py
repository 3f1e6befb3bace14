"""The base class of every re-ranker, built in or a user's own."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import JsonValue, ValidationError

from greentilt.data.candidates import Candidates, Heldout
from greentilt.data.indicators import Impacts
from greentilt.data.log import Ragged, pair_codes
from greentilt.errors import InputError, did_you_mean
from greentilt.evaluation.choice import ChoiceSettings
from greentilt.evaluation.frontier import Moments
from greentilt.evaluation.metrics import moments_of_lists
from greentilt.registry import Part
from greentilt.rerank.scaling import scaled_costs
from greentilt.rerank.settings import RerankSettings, Scaling
from greentilt.store.row_names import GRACE
from greentilt.store.summary import MethodWords


@dataclass(frozen=True)
class Pool:
    """One query's candidates, best first. Each array has one entry per candidate, and is a copy that may be changed.

    Pinned items are not among them, and take the first slots.

    Attributes:
        scores: The backbone's scores, descending.
        item_ids: The items' ids, as strings.
        kg: The expected footprints, in kg CO2e per unit sold.
        cost: What to rank on: the footprint for the same service, unless other indicators are configured.
        scaled_cost: The cost, scaled over the whole catalog by `rerank.scaling`. By default it runs from 0 to 1.
        categories: A number per category, or -1 for an item without one. Under `like_for_like` in a catalog with
            titles, a number for each slot's item and its substitutes.
    """

    scores: np.ndarray
    item_ids: np.ndarray
    kg: np.ndarray
    cost: np.ndarray
    scaled_cost: np.ndarray
    categories: np.ndarray


class Reranker(Part):
    """A rule that turns a query's candidates into a greener list. A subclass defines `name` and `select`.

    An instance is the whole rule except for its strength, which the outputs call its setting. Its fields are its own
    options and whatever `fitted` learns. They are stored with the run as JSON.

    Attributes:
        max_setting: The largest strength, which may be infinite. The smallest is 0, the backbone's own ranking.
        whole_catalog: Whether it needs candidates from the whole catalog, and so a dot-product backbone.
        keeps_categories: Whether it honours `like_for_like`.
        yields_to: The name of a re-ranker that ships in its place, unless this one is clearly greener.
        is_tuned: Whether it defines `tuned`. Its setting is then chosen on a curve that expected hits have smoothed.
        shared_settings: The fields that are filled from the `rerank` settings of the same names.
        label: What a report calls it. The default is its name.
        setting_name: What a report calls its strength.
        setting_phrase: A strength in a sentence, with `{}` for the number. The default is like "a strength of {}".
        meaning: Its rule in a few words.
    """

    kind = "re-ranker"
    package = "greentilt.rerank.methods"
    other_names = (GRACE,)

    max_setting: ClassVar[float] = 1.0
    whole_catalog: ClassVar[bool] = False
    keeps_categories: ClassVar[bool] = False
    yields_to: ClassVar[str | None] = None
    is_tuned: ClassVar[bool] = False
    shared_settings: ClassVar[set[str]] = {"scaling", "like_for_like"}

    label: ClassVar[str] = ""
    setting_name: ClassVar[str] = "strength"
    setting_phrase: ClassVar[str] = ""
    meaning: ClassVar[str] = "a re-ranker of your own"

    scaling: Scaling = "min-max"
    like_for_like: bool = False

    @abstractmethod
    def select(self, pool: Pool, strength: float, k: int) -> ArrayLike:
        """Choose one query's list. The same arguments must always give the same list.

        Args:
            pool: The query's candidates.
            strength: How far to favour green items: above 0, and at most `max_setting`.
            k: The length of the list: at least 1, and at most the number of candidates.

        Returns:
            k distinct positions in the pool, counted from 0, in the order to show them.
        """

    @classmethod
    def configured(cls, settings: RerankSettings, options: Mapping[str, Any]) -> Self:
        """An unfitted re-ranker, from a run's `rerank` settings and the values of its own fields in `options`."""
        if "method" in cls.model_fields:
            raise InputError(f"Rename the field `method` of {cls.name}. A run stores the re-ranker's name under it.")
        reranker = cls(**{**settings.model_dump(include=cls.shared_settings), **options})
        if reranker.like_for_like and not cls.keeps_categories:
            raise InputError(f"{cls.name} does not support rerank.like_for_like. Drop one of the two.")
        return reranker

    @property
    def swaps_within_categories(self) -> bool:
        """Whether every slot of a list keeps its category, so that the catalog must have categories."""
        return self.like_for_like

    def item_groups(self, impacts: Impacts) -> np.ndarray | None:
        """(items,) numbers, such that a slot is filled only by items with the number of its first one. Or None."""
        return impacts.categories if self.like_for_like else None

    def slot_groups(self, candidates: Candidates, impacts: Impacts) -> np.ndarray | None:
        """The same for each candidate. Groups that the candidates bring along come first."""
        if candidates.groups is not None:
            return candidates.groups
        groups = self.item_groups(impacts)
        return None if groups is None else groups[candidates.ranked.items]

    def compared(self, impacts: Impacts) -> Impacts:
        """The impacts that it ranks on. Substitutes within a category are compared whatever their pack size."""
        return (self.swaps_within_categories and impacts.substitutes) or impacts

    def fitted(self, validation: Heldout) -> Self:
        """The re-ranker with what it learns from validation queries in its fields. By default it learns nothing."""
        return self

    def tuned(
        self,
        validation: Heldout,
        impacts: Impacts,
        choice: ChoiceSettings,
        try_out: Callable[[Self, bool], pd.DataFrame],
    ) -> Self:
        """The fitted re-ranker, set up for the catalog and the goal.

        `try_out` gives a rule's validation points. Its flag asks for the footprints' errors in their intervals.
        """
        return self

    def grid(self, validation: Heldout, impacts: Impacts, settings: RerankSettings) -> list[float]:
        """The settings to sweep, ascending from 0: those in `rerank.grids`, or else those of `default_grid`.

        Args:
            validation: The queries on which a grid may be tried out.
            impacts: The run's items. Without footprints the only setting is 0.
            settings: The run's `rerank` settings.
        """
        check_grids(settings)
        if np.isnan(impacts.catalog_costs).all():
            return [0.0]
        grid: Sequence[float] | None = settings.grids.get(self.name)
        if grid is None:
            grid = self.default_grid(validation, impacts, settings)
        return sorted({0.0, *grid})

    def default_grid(self, validation: Heldout, impacts: Impacts, settings: RerankSettings) -> Sequence[float]:
        """The tenths from 0 to 1. They are few, because each one calls `select` for every query."""
        return [tenths / 10 for tenths in range(11) if tenths / 10 <= self.max_setting]

    @classmethod
    def check_setting(cls, setting: float, source: str = "The setting") -> None:
        """Raise an `InputError` for a setting out of range. The message begins with `source`."""
        if not (np.isfinite(setting) and 0 <= setting <= cls.max_setting):
            allowed = f"a number from 0 (accuracy alone) to {cls.max_setting:g}"
            if np.isinf(cls.max_setting):
                allowed = "0 (accuracy alone) or a larger number"
            raise InputError(f"{source} is {setting}. Give {cls.name} {allowed} as its {cls.setting_name}.")

    def rerank(self, candidates: Candidates, impacts: Impacts, setting: float, k: int) -> Candidates:
        """Make the lists at one setting.

        Args:
            candidates: Each query's items, best first.
            impacts: The footprints and categories of the items that `candidates` indexes.
            setting: The strength. At 0 the lists are the backbone's own, and `select` is not called.
            k: The length of a list. A query with fewer candidates gets them all.

        Returns:
            Each query's list in the order to show it. The items keep the backbone's scores, and pinned ones their
            slots.
        """
        baseline = candidates.head(k)
        if setting == 0:
            return baseline
        impacts = self.compared(impacts)
        columns = impacts.item_ids, impacts.kg, impacts.cost, scaled_costs(impacts, self.scaling)
        groups = impacts.categories[candidates.ranked.items] if candidates.groups is None else candidates.groups
        chosen: list[int] = []
        for (first, end), pins in zip(
            pairwise(candidates.ranked.offsets.tolist()), candidates.pins.tolist(), strict=True
        ):
            start, length = first + pins, min(k, end - first)
            chosen += range(first, first + min(pins, length))
            if length > pins:
                items = candidates.ranked.items[start:end]
                scores, categories = candidates.scores[start:end].astype(np.float64), groups[start:end].copy()
                pool = Pool(scores, *(column[items] for column in columns), categories)  # type: ignore[call-arg]
                chosen += [start + position for position in self._checked_select(pool, setting, length - pins)]
        return Candidates(Ragged(baseline.ranked.offsets, candidates.ranked.items[chosen]), candidates.scores[chosen])

    def valuation(self, candidates: Candidates, impacts: Impacts, k: int) -> Callable[[np.ndarray], np.ndarray]:
        """From each query's strength to a value for each candidate. The highest are shown, and ties keep their order.

        The items of the list that `rerank` would make count down to 1, and all others are 0.
        """
        pairs = pd.Index(candidates.ranked.pairs)

        def values_at(strengths: np.ndarray) -> np.ndarray:
            values = np.zeros(len(candidates.scores))
            for strength in np.unique(strengths).tolist():
                queries = np.flatnonzero(strengths == strength)
                lists = self.rerank(candidates.take(queries), impacts, strength, k).ranked
                values[pairs.get_indexer(pd.Index(pair_codes(queries[lists.rows], lists.items)))] = k - lists.positions
            return values

        return values_at

    def lists_at(self, heldout: Heldout, impacts: Impacts, grid: Sequence[float], k: int) -> Iterator[Ragged]:
        """The lists of held-out queries, at one setting after another."""
        return (self.rerank(heldout.candidates, impacts, setting, k).ranked for setting in grid)

    def _checked_select(self, pool: Pool, strength: float, k: int) -> list[int]:
        selected = self.select(pool, strength, k)
        positions, size = np.array(selected, object), len(pool.scores)  # as objects, so that no type is converted
        valid = {each for each in positions.flat if np.issubdtype(type(each), np.integer) and 0 <= each < size}
        if positions.shape != (k,) or len(valid) < k:
            raise InputError(
                f"The re-ranker {self.name} selected {selected!r:.200} at strength {strength}. "
                f"Its `select` must return a list of {k} distinct positions from 0 to {size - 1}."
            )
        return positions.astype(int).tolist()

    def sweep(self, heldout: Heldout, impacts: Impacts, grid: Sequence[float], k: int) -> Moments:
        """Measure the lists at many settings.

        Args:
            heldout: The queries, with their candidates and targets.
            impacts: The run's items.
            grid: Ascending settings. Changes are counted from the first.
            k: The length of a list.

        Returns:
            The sums from which `frontier.all_points` gives the figures of each setting.
        """
        return moments_of_lists(self.lists_at(heldout, impacts, grid, k), heldout.targets, heldout.users, impacts, k)

    @classmethod
    def words(cls) -> MethodWords:
        """The report's words, with the defaults filled in. A subclass does not inherit its parent's label."""
        return MethodWords(
            label=vars(cls).get("label", cls.name),
            setting_name=cls.setting_name,
            setting_phrase=cls.setting_phrase or f"a {cls.setting_name} of {{}}",
            meaning=cls.meaning,
        )

    def stored(self) -> dict[str, JsonValue]:
        """What `load_reranker` needs: the name as `method`, the fields, and a user's dotted path as `class`."""
        stored = {"method": self.name, **self.model_dump(mode="json")}
        if not self.is_built_in() and self.__module__ != "__main__":
            stored["class"] = f"{self.__module__}.{type(self).__qualname__}"
        return stored


def load_reranker(stored: Mapping[str, Any]) -> Reranker:
    """The re-ranker that `Reranker.stored` described. A user's class is imported only if its name is not registered.

    The summaries of formats 1 and 2 give every rule the keys of all others, so keys that are not fields are ignored.
    """
    name = stored["method"]
    try:
        part = Reranker.named(name if name in Reranker.names() else stored.get("class", name))
        return part(**{field: stored[field] for field in part.model_fields if field in stored})
    except InputError as error:
        raise InputError(f"The run re-ranks with {name}. Register that re-ranker first. {error}") from error
    except ValidationError as error:
        raise InputError(f"The fields that the run stored do not fit the re-ranker {name}. Run it again.") from error


def check_grids(settings: RerankSettings) -> None:
    """Raise an `InputError` unless each of `rerank.grids` names a registered re-ranker and lies in its range."""
    for name, grid in settings.grids.items():
        if name not in Reranker.names():
            raise InputError(f"rerank.grids: unknown re-ranker {name!r}. {did_you_mean(name, Reranker.names())}")
        for setting in grid or ():
            Reranker.named(name).check_setting(setting, f"A setting in rerank.grids.{name}")
