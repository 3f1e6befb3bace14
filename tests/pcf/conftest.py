import numpy as np
import pandas as pd
import pytest

from greentilt.pcf.calibrated import CalibratedEstimator
from greentilt.pcf.encoder import Encoder
from greentilt.pcf.settings import EstimateSettings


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
