"""A catalog's footprints: those that it states, and estimates for the rest or for a back-test."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from greentilt.data.corrections import awaits_estimate
from greentilt.data.footprints import own_footprints
from greentilt.pcf import catalog
from greentilt.pcf.estimator import Estimates, Estimator, Runner

HIDDEN_FOLDS, MOST_HIDDEN = 2, 1000  # what a back-test hides from an estimator that cannot leave a fold out


@dataclass(frozen=True)
class Estimation:
    """An estimator at work on one catalog.

    Attributes:
        estimator: Gives the estimates.
        runner: Does its long work. If no item needs an estimate, it at most reads the titles.
        items: The items table.
        reference: Measured products from elsewhere.
    """

    estimator: Estimator
    runner: Runner
    items: pd.DataFrame
    reference: pd.DataFrame | None

    @property
    def hides_folds(self) -> bool:
        """Whether one start of the estimator serves both the catalog and its back-test."""
        return self.estimator.hides_folds(self.runner.settings)

    def footprints(self, back_test: bool = False) -> Estimates:
        """A row for every item, which is NaN where nothing is known. `back_test` says that one will follow."""
        if not (back_test and self.hides_folds):
            return self._with_estimates(None)
        folds = catalog.hiding_folds(self.items)
        footprints, fallbacks = self._with_estimates(folds)
        hidden = folds != catalog.NO_FOLD
        return catalog.with_estimates(footprints, hidden, self._stated[hidden]), fallbacks

    def with_measured_hidden(self) -> pd.DataFrame | None:
        """The footprints, with measured ones replaced by estimates that never saw them. None if too few are measured.

        An estimator that `hides_folds` replaces them all. Any other replaces a share, since each fold costs a start.
        """
        folds = catalog.hiding_folds(self.items)
        if (folds == catalog.NO_FOLD).all():
            return None
        if self.hides_folds:
            return self._with_estimates(folds)[0]
        hidden, withheld = catalog.hidden_share(self.items, HIDDEN_FOLDS, MOST_HIDDEN)
        measured = catalog.measured_products(self.items[~withheld], self.reference)
        estimates, _ = self.estimator.run(self.runner, self._products(hidden), measured)
        return catalog.with_estimates(self._with_estimates(None)[0], hidden, estimates)

    @cached_property
    def _stated(self) -> pd.DataFrame:
        """The stated footprints, with the types and services that the estimator finds for them."""
        items, footprints = self.items, own_footprints(self.items)
        is_readable = (items["title"] != "") | (footprints["product_type"] != "")
        if (wanted := catalog.needs_life_cycle(items) & is_readable).any():
            products = catalog.products_of(items).assign(
                product_type=footprints["product_type"], kg_co2e=items["kg_co2e"].where(wanted)
            )
            found = self.estimator.life_cycles(self.runner, products[is_readable | catalog.needs_estimate(items)])
            footprints.loc[found.index, found.columns] = found
        return footprints

    def _products(self, rows: np.ndarray) -> pd.DataFrame:
        return catalog.products_of(self.items[rows]).reset_index(drop=True)

    def _with_estimates(self, folds: np.ndarray | None) -> Estimates:
        """The stated footprints, with estimates for the items that need one or are in a fold."""
        footprints = self._stated.copy()
        hidden = np.zeros(len(footprints), bool) if folds is None else folds != catalog.NO_FOLD
        wanted = catalog.needs_estimate(self.items).to_numpy() | hidden
        if not wanted.any():
            return footprints, {}
        products, measured = self._products(wanted), catalog.measured_products(self.items, self.reference)
        if folds is not None and measured is not None and hidden.any():
            measured = measured.assign(fold=catalog.NO_FOLD)
            measured.loc[measured["own"], "fold"] = folds[hidden]
            # In order of fold, so that a worker fits each at most once.
            products = products.assign(fold=folds[wanted]).sort_values("fold", kind="stable")
        estimates, fallbacks = self.estimator.run(self.runner, products.reset_index(drop=True), measured)
        footprints = catalog.with_estimates(footprints, wanted, estimates.set_axis(products.index).sort_index())
        if (corrected := awaits_estimate(self.items)).any():
            footprints.loc[corrected, "evidence"] = self.items["correction"] + "; " + footprints["evidence"]
        return footprints, fallbacks
