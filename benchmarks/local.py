"""The default estimator in this process, without Ray or a cache."""

import pandas as pd

from greentilt.pcf.estimation import Estimation
from greentilt.pcf.estimators.calibrated import Calibrated
from greentilt.pcf.reading.reader import reader_of, texts_of
from greentilt.pcf.reading.readings import Readings
from greentilt.pcf.settings import EstimateSettings


class LocalRunner:
    """As much of a `Runner` as the default estimator needs, in this process."""

    settings = EstimateSettings()

    def readings(self, products: pd.DataFrame) -> Readings:
        return reader_of(self.settings).read(texts_of(products))

    def estimates(self, products: pd.DataFrame, measured: pd.DataFrame | None) -> pd.DataFrame:
        return Calibrated().start(measured, self.settings)(products)


def estimate(items: pd.DataFrame) -> pd.DataFrame:
    return Estimation(Calibrated(), LocalRunner(), items, None).footprints()[0]
