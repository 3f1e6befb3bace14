"""The base class of every footprint estimator, built in or a user's own."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Protocol

import numpy as np
import pandas as pd

from greentilt.data.footprints import NUMBERS, OWN, SERVICE_COLUMNS, with_service_defaults
from greentilt.errors import InputError
from greentilt.pcf.footprints import Neighbours, footprint_table
from greentilt.pcf.reading.readings import Readings
from greentilt.pcf.settings import EstimateSettings
from greentilt.registry import Part

BENCHMARK_FOLDS = 10

Estimates = tuple[pd.DataFrame, dict[str, int]]  # a row for each product, and the LLM's unusable replies by cause


class Runner(Protocol):
    """Does an estimator's long work on a cluster, and stores it."""

    @property
    def settings(self) -> EstimateSettings: ...

    def readings(self, products: pd.DataFrame) -> Readings:
        """What the built-in reader makes of each product. No product is read twice."""

    def estimates(self, products: pd.DataFrame, measured: pd.DataFrame | None) -> pd.DataFrame:
        """What the estimator's `load` gives for the products."""

    def prompts(self, products: pd.DataFrame, examples: pd.DataFrame, few_shot: bool) -> pd.DataFrame:
        """What `asking.prompter` gives for the products."""

    def replies(self, prompts: pd.Series) -> pd.DataFrame:
        """The LLM's `text` and `finish` for each prompt."""


class Estimator(Part):
    """Gives products a footprint. A subclass defines `name`, and either `estimate` or `load`.

    Attributes:
        interval_factor: Without an interval of its own, an estimate is taken to be within this factor 80% of the time.
        shrinks_errors: Whether its estimates allow for their own errors. If not, a report says that savings are high.
        obeys_corrections: Whether it believes a product's `product_type`, where that is not "", and its `weight_kg`
            where `weight_is_corrected`. Both columns come only with corrections. If not, such corrections are refused.
    """

    kind = "estimator"
    package = "greentilt.pcf.estimators"

    interval_factor: ClassVar[float] = 3.0
    shrinks_errors: ClassVar[bool] = False
    obeys_corrections: ClassVar[bool] = False

    def estimate(self, products: pd.DataFrame, measured: pd.DataFrame | None) -> Any:
        """Estimate one shard of products.

        Args:
            products: The columns title, category, brand, detail, price and weight_kg.
            measured: The same columns and kg_co2e for the products with a known footprint, if there are any.

        Returns:
            The kg CO2e of each product, in order, or NaN for no estimate. It may also be a table with the column
            kg_co2e, and any of kg_low and kg_high (an 80% interval), kg_expected, evidence, product_type,
            kg_making and kg_use (the parts of kg_co2e), kg_same_service, service, kg_per_service and kg_upkeep.
        """
        raise InputError(f"The estimator {self.name} must define `estimate` or `load`.")

    def load(self, measured: pd.DataFrame | None, settings: EstimateSettings) -> Callable[[pd.DataFrame], Any]:
        """Runs once in each worker, to load or fit a model. Returns a function that does what `estimate` does."""
        return partial(self.estimate, measured=measured)

    def data_version(self, settings: EstimateSettings) -> str | None:
        """Stands for the files that the estimator reads. When it changes, stored estimates are made again."""
        return None

    def hides_folds(self, settings: EstimateSettings) -> bool:
        """Whether it reads a column `fold` of both tables, and learns nothing from a product's own fold."""
        return False

    def run(self, runner: Runner, products: pd.DataFrame, measured: pd.DataFrame | None) -> Estimates:
        """Estimate all the products. The arguments are those of `estimate`."""
        return runner.estimates(products, measured), {}

    def life_cycles(self, runner: Runner, products: pd.DataFrame) -> pd.DataFrame:
        """Restate stated footprints as the estimates are, so that the two compare. By default, none is restated.

        Args:
            runner: Has the settings.
            products: The whole catalog, with a `product_type` or "", and a `kg_co2e` for the rows to restate.

        Returns:
            Any of those rows, with product_type and the columns of `SERVICE_COLUMNS`.
        """
        return pd.DataFrame()

    def held_out(
        self, runner: Runner, reference: pd.DataFrame, groups: np.ndarray, neighbours: Neighbours
    ) -> Estimates:
        """Estimate each measured product for a benchmark, without the products of its group.

        Args:
            runner: Has the settings.
            reference: The products, with their kg_co2e.
            groups: A number for each product.
            neighbours: Each product's nearest ones outside its group.
        """
        folds = pd.factorize(groups)[0] % BENCHMARK_FOLDS
        tables = []
        for fold in np.unique(folds):
            hidden = reference[folds == fold].drop(columns="kg_co2e")
            estimate = self.start(reference[folds != fold].reset_index(drop=True), runner.settings)
            tables.append(estimate(hidden.reset_index(drop=True)).set_axis(hidden.index))
        return pd.concat(tables).sort_index(), {}

    def start(
        self, measured: pd.DataFrame | None, settings: EstimateSettings
    ) -> Callable[[pd.DataFrame], pd.DataFrame]:
        """`load`, with the function's results checked and given all the columns of a footprints table."""
        estimate = self.load(measured, settings)
        return lambda products: self._as_table(estimate(products.drop(columns="row", errors="ignore")), len(products))

    def _as_table(self, result: Any, rows: int) -> pd.DataFrame:
        try:
            given = pd.DataFrame(result if isinstance(result, pd.DataFrame) else {"kg_co2e": result})
            given = given.reset_index(drop=True).astype({name: float for name in NUMBERS if name in given})
            kg = given["kg_co2e"].where(given["kg_co2e"] != 0)  # as in a catalog, zero means unknown
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"The estimator {self.name} must return numbers, or a table with kg_co2e.") from error
        if len(kg) != rows:
            raise InputError(f"The estimator {self.name} returned {len(kg):,} footprints for {rows:,} products.")
        table = footprint_table(
            median=kg,
            low=kg / self.interval_factor,
            high=kg * self.interval_factor,
            expected=kg,
            source=[self.name] * rows,
            evidence=[f"estimated by {self.name}"] * rows,
            product_type=[""] * rows,
        )
        table.update(given.drop(columns="kg_co2e"))
        table["source"] = table["source"].replace(OWN, self.name)  # an estimate never passes for a measurement
        table = with_service_defaults(table.assign(**given.filter(SERVICE_COLUMNS)))
        numbers = table.loc[kg.notna(), NUMBERS]
        inside = numbers["kg_co2e"].between(numbers["kg_low"], numbers["kg_high"])
        if ((numbers < 0) | np.isinf(numbers)).any(axis=None) or not inside.all():
            raise InputError(
                f"The estimator {self.name} gave a footprint that is negative, infinite or outside its interval."
            )
        if (abs(numbers["kg_making"] + numbers["kg_use"] - numbers["kg_co2e"]) > 0.01 * numbers["kg_co2e"]).any():
            raise InputError(f"The estimator {self.name} gave a kg_making and a kg_use that do not add up to kg_co2e.")
        return table
