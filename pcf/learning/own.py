"""Learning from a catalog's own measured items.

They need not be a fair sample. The report asks for the items that carry most carbon, which are heavy and often misread.
"""

import numpy as np
import pandas as pd

from greentilt.data.intervals import ASSUMED_SHARING, Z_80
from greentilt.pcf.footprints import Floats
from greentilt.pcf.learning.learner import Learner, relatedness
from greentilt.pcf.learning.misreadings import Lookalikes, misreading_probability
from greentilt.pcf.learning.process import MAX_ROWS
from greentilt.pcf.learning.products import LeftOut, Measured, Products, codes_of, groups_of, sample_rows
from greentilt.pcf.learning.residuals import MeanCorrection, share_within_types
from greentilt.pcf.learning.trust import Neighbourhood, trusted_mixture
from greentilt.pcf.prior import Belief

HALVING_ROWS = 15  # this many measurements halve the variance that all estimates share
CONVINCING_ROWS = (3, 10)  # over these numbers of measurements, their say about unrelated items rises from 0 to 1
MIN_REACH = 0.05  # in log kg


class OwnLearner:
    """Learns from measured items of the catalog itself. A misread one teaches only its look-alikes."""

    def __init__(self, measured: Measured) -> None:
        is_misread = misreading_probability(measured) > 0.5
        self._lookalikes = Lookalikes(measured, is_misread)
        self._sound = None if is_misread.all() else SampleLearner(measured.take(~is_misread))

    def update(self, belief: Belief, query: Products) -> Belief:
        """The belief about the items `query` after the measurements, with what these changed added to its evidence."""
        return self._lookalikes.update(self._sound.update(belief, query) if self._sound else belief, query)

    def calibrate(self, footprints: pd.DataFrame) -> pd.DataFrame:
        """A footprints table of this learner's estimates, calibrated on the sound measurements."""
        return self._sound.calibrate(footprints) if self._sound else footprints


class SampleLearner(Learner):
    """Learns from sound measurements, whose errors are a sample of those on items that are about as heavy or heavier.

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
        self._lightest, lower_quartile = np.quantile(measured.log_expected, [0, 0.25])
        self._reach = max(lower_quartile - self._lightest, MIN_REACH)

    def _relevance(self, query: Products, around: Neighbourhood, *_: object) -> Floats:
        """The measurements count for the items related to them, and for those of which they may be a sample.

        A fair sample thins out towards its lightest item, whereas a catalog's heaviest items end abruptly. So the
        sample reaches below its lightest item by about the range of its lightest quarter.
        """
        shortfall = np.maximum(self._lightest - query.log_expected, 0)
        is_sampled = np.exp(-((shortfall / self._reach) ** 2) / 2)
        conviction = np.interp(len(self._measured), CONVINCING_ROWS, (0, 1))
        return np.maximum(relatedness(around), is_sampled * conviction)

    def calibrate(self, footprints: pd.DataFrame) -> pd.DataFrame:
        """A footprints table with `kg_expected` and the two sharing columns calibrated in its `learnt` rows.

        Of a correlation r within a type, r / (1 + n r) is left once n of its items are measured.
        """
        expected, low, high = (footprints[name].to_numpy() for name in ("kg_expected", "kg_low", "kg_high"))
        corrected = expected * self._means.factor(expected, np.log(high / low) / (2 * Z_80))
        n_measured = self._type_counts.reindex(codes_of(footprints["product_type"]), fill_value=0).to_numpy()
        calibrated = {
            "kg_expected": np.maximum(corrected, np.minimum(expected, low)),
            "type_share": self._type_share / (1 + n_measured * self._type_share),
            "catalog_doubt": self._catalog_uncertainty,
        }
        is_learnt = (footprints["source"] == "learnt").to_numpy()
        return footprints.assign(
            **{name: np.where(is_learnt, new, footprints[name]) for name, new in calibrated.items()}
        )
