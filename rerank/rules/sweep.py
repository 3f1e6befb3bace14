"""A re-ranker's sweep under the business rules. Unless they shape the lists, it is the re-ranker's own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from greentilt.data.candidates import Heldout
from greentilt.data.indicators import Impacts
from greentilt.data.log import Ragged
from greentilt.evaluation.frontier import Moments
from greentilt.evaluation.metrics import moments_of_lists
from greentilt.rerank.grid import place_grid
from greentilt.rerank.reranker import Reranker
from greentilt.rerank.rules.business_rules import BusinessRules
from greentilt.rerank.settings import GRID_SIZE, RerankSettings

# Under such rules every list is made at every setting, so there are fewer of both where that can be helped.
RULED_GRID_SIZE, PILOT_QUERIES, PILOT_STRIDE = 100, 500, 4


@dataclass(frozen=True)
class RuledSweep:
    """Each method stands for the re-ranker's of the same name."""

    reranker: Reranker
    rules: BusinessRules

    def lists_at(self, heldout: Heldout, impacts: Impacts, grid: Sequence[float], k: int) -> Iterator[Ragged]:
        if not self.rules.shape_lists:
            return self.reranker.lists_at(heldout, impacts, grid, k)
        lists = self.rules.lists(self.reranker, heldout.candidates, impacts, grid, k, heldout.users)
        return (each.ranked for each in lists)

    def sweep(self, heldout: Heldout, impacts: Impacts, grid: Sequence[float], k: int) -> Moments:
        if not self.rules.shape_lists:
            return self.reranker.sweep(heldout, impacts, grid, k)
        return moments_of_lists(self.lists_at(heldout, impacts, grid, k), heldout.targets, heldout.users, impacts, k)

    def grid(self, validation: Heldout, impacts: Impacts, settings: RerankSettings) -> list[float]:
        """A grid that the re-ranker would place along its frontier is placed along the one that the rules leave."""
        grid = self.reranker.grid(validation, impacts, settings)
        is_given = settings.grids.get(self.reranker.name) is not None or settings.lambdas != GRID_SIZE
        if not self.rules.shape_lists or is_given or len(grid) <= RULED_GRID_SIZE:
            return grid
        with_hits = validation.with_hits()  # so few of the others would not show where accuracy falls
        pilot = (with_hits if len(with_hits.users) else validation).thinned(PILOT_QUERIES)
        return sorted(set(place_grid(self, pilot, impacts, settings.k, RULED_GRID_SIZE, PILOT_STRIDE)))

    @property
    def max_setting(self) -> float:
        return self.reranker.max_setting
