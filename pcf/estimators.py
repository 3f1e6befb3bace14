"""From settings to an estimator that needs no LLM."""

import pandas as pd

from greentilt_core.errors import InputError
from pcf.calibrated import CalibratedEstimator
from pcf.encoder import Encoder
from pcf.footprints import Estimator
from pcf.neighbours import NeighbourEstimator
from pcf.settings import EstimateSettings

__all__ = ["Estimator", "build_estimator"]


def build_estimator(settings: EstimateSettings, reference: pd.DataFrame | None) -> Estimator:
    """The `calibrated` or `neighbours` estimator. `reference` holds measured products, if there are any."""
    encoder = Encoder(settings.encoder)
    if reference is not None and reference.empty:
        reference = None
    if settings.estimator == "calibrated":
        return CalibratedEstimator(encoder, reference)
    if settings.estimator != "neighbours":
        raise ValueError(f"{settings.estimator!r} needs a generator: see pcf.llm")
    if reference is None:
        raise InputError(
            "The `neighbours` estimator needs measured products. Pass --reference with a table of "
            "title and kg_co2e, or use --estimator calibrated, which needs none."
        )
    return NeighbourEstimator(reference, encoder, settings.neighbours)
