import numpy as np
import pandas as pd
import pytest

from greentilt.pcf.calibrated import CalibratedEstimator
from greentilt.pcf.encoder import Encoder
from greentilt.pcf.prior import library_belief
from greentilt.pcf.reading.reader import reader_of, texts_of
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


@pytest.fixture(scope="session")
def pooled():
    """Gives a catalog the library's beliefs, as a run does before it parts the measured items from the others."""

    def with_beliefs(items):
        settings = EstimateSettings()
        belief = library_belief(items, reader_of(settings).read(texts_of(items)), settings)
        return items.join(belief.to_frame().set_axis(items.index))

    return with_beliefs
