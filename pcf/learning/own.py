"""Learning from a catalog's own measured items, whose errors are a sample of those on its other items."""

import numpy as np
import pandas as pd

from greentilt.data.intervals import ASSUMED_SHARING, Z_80
from greentilt.pcf.footprints import Floats
from greentilt.pcf.learning.learner import Learner
from greentilt.pcf.learning.process import MAX_ROWS
from greentilt.pcf.learning.products import LeftOut, Measured, Products, codes_of, groups_of, sample_rows
from greentilt.pcf.learning.residuals import MeanCorrection, share_within_types
from greentilt.pcf.learning.trust import trusted_mixture

HALVING_ROWS = 15  # this many measurements halve the variance that all estimates share


class OwnLearner(Learner):
    """Learns from measured items of the catalog itself, and calibrates its estimates on them.

    The means are calibrated on estimates of each measured item without itself. The sharing of errors is measured on
    estimates without the item's whole type.
    """

    def __init__(self, measured: Measured) -> None:
        super().__init__(measured)
        rows = sample_rows(len(measured), MAX_ROWS)
        sample = measured.take(rows)
        mixture = trusted_mixture(self._trust, self._neighbourhood(sample, LeftOut(rows, np.arange(len(measured)))))
        self._means = MeanCorrection(mixture.expected_kg(), mixture.median_and_sd()[1], np.exp(sample.log_kg))
        types = groups_of(measured.product_type)
        mean, sd = self._process.predict(sample, LeftOut(types[rows], types))
        self._type_share = share_within_types((sample.log_kg - mean) / sd, sample.product_type)
        self._type_counts = pd.Series(sample.product_type).value_counts()
        self._catalog_uncertainty = ASSUMED_SHARING["catalog_doubt"] / np.sqrt(1 + len(rows) / HALVING_ROWS)

    def _relevance(self, query: Products, *_: object) -> Floats:
        """The catalog's own measurements are in its units, so they count in full."""
        return np.ones(len(query))

    def calibrate(self, footprints: pd.DataFrame) -> pd.DataFrame:
        """A footprints table of this learner's estimates, with `kg_expected` and the two sharing columns calibrated.

        Of a correlation r within a type, r / (1 + n r) is left once n of its items are measured.
        """
        expected, low, high = (footprints[name].to_numpy() for name in ("kg_expected", "kg_low", "kg_high"))
        corrected = expected * self._means.factor(expected, np.log(high / low) / (2 * Z_80))
        n_measured = self._type_counts.reindex(codes_of(footprints["product_type"]), fill_value=0).to_numpy()
        return footprints.assign(
            kg_expected=np.maximum(corrected, np.minimum(expected, low)),
            type_share=self._type_share / (1 + n_measured * self._type_share),
            catalog_doubt=self._catalog_uncertainty,
        )
