"""Learning from a catalog's own measured items, whose errors are a sample of those on its other items."""

import numpy as np
import pandas as pd

from greentilt.data.intervals import ASSUMED_SHARING, Z_80
from greentilt.pcf.learning.learner import Learner, Measured, fit
from greentilt.pcf.learning.process import MAX_ROWS
from greentilt.pcf.learning.products import LeftOut, codes_of, evenly_sampled, groups_of
from greentilt.pcf.learning.residuals import MeanCorrection, share_within_types
from greentilt.pcf.learning.trust import trusted_mixture

HALVING_ROWS = 15  # the measurements that halve the variance which all estimates share


class OwnLearner(Learner):
    def __init__(self, measured: Measured) -> None:
        super().__init__(measured, fit(measured), same_catalog=True)
        rows = evenly_sampled(len(measured.log_kg), MAX_ROWS)
        sample, log_kg, _ = measured.take(rows)
        _, around = self._surroundings(sample, LeftOut(rows, np.arange(len(measured.log_kg))))
        mixture = trusted_mixture(self._trust, around)
        self._means = MeanCorrection(mixture.expected_kg(), mixture.centre_and_spread()[1], np.exp(log_kg))
        types = groups_of(measured.products.product_type)
        centre, spread = self._process.predict(sample, LeftOut(types[rows], types))
        self._type_share = share_within_types((log_kg - centre) / spread, sample.product_type)
        self._type_counts = pd.Series(sample.product_type).value_counts()
        self._catalog_doubt = ASSUMED_SHARING["catalog_doubt"] / np.sqrt(1 + len(rows) / HALVING_ROWS)

    def calibrate(self, footprints: pd.DataFrame) -> pd.DataFrame:
        """This learner's estimates, with their means corrected and the sharing of their errors as it was found.

        Of a correlation r within a type, r / (1 + n r) is left once n of its items are measured.
        """
        expected, low, high = (footprints[name].to_numpy() for name in ("kg_expected", "kg_low", "kg_high"))
        corrected = expected * self._means.factor(expected, np.log(high / low) / (2 * Z_80))
        measured = self._type_counts.reindex(codes_of(footprints["product_type"]), fill_value=0).to_numpy()
        return footprints.assign(
            kg_expected=np.maximum(corrected, np.minimum(expected, low)),
            type_share=self._type_share / (1 + measured * self._type_share),
            catalog_doubt=self._catalog_doubt,
        )
