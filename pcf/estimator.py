"""From settings to an estimator that needs no LLM."""

import pandas as pd

from greentilt.pcf.calibrated import CalibratedEstimator
from greentilt.pcf.encoder import Encoder
from greentilt.pcf.footprints import Estimator
from greentilt.pcf.neighbours import NeighbourEstimator
from greentilt.pcf.settings import EstimateSettings


def build_estimator(settings: EstimateSettings, reference: pd.DataFrame | None) -> Estimator:
    """The `calibrated` or `neighbours` estimator. `reference` holds measured products, if there are any."""
    encoder = Encoder(settings.encoder)
    if reference is not None and reference.empty:
        reference = None
    if settings.estimator == "calibrated":
        return CalibratedEstimator(encoder, reference)
    if settings.estimator != "neighbours" or reference is None:
        raise ValueError("Only calibrated, and neighbours with a reference, need no generator: see pcf.llm")
    return NeighbourEstimator(reference, encoder, settings.neighbours)
