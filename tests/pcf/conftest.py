import numpy as np
import pandas as pd
import pytest

from pcf.calibrated import CalibratedEstimator
from pcf.encoder import Encoder
from pcf.settings import EstimateSettings


@pytest.fixture(scope="session")
def sentence_encoder():
    return Encoder(EstimateSettings().encoder)


@pytest.fixture(scope="session")
def library_only(sentence_encoder):
    return CalibratedEstimator(sentence_encoder)


@pytest.fixture(scope="session")
def products():
    """Builds a table as the readers hand it over."""

    def build(titles, **columns):
        blank = {"category": "", "brand": "", "detail": "", "price": np.nan, "weight_kg": np.nan}
        return pd.DataFrame({"title": pd.Series(list(titles), dtype="str")} | blank | columns)

    return build
