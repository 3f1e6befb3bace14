"""The re-ranking paper's baseline."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from greentilt.errors import InputError
from greentilt.pcf.encoder import Encoder, model_revision
from greentilt.pcf.estimator import Estimates, Estimator, Runner
from greentilt.pcf.footprints import Neighbours
from greentilt.pcf.neighbours import ReferenceIndex, neighbour_footprints
from greentilt.pcf.settings import EstimateSettings
from greentilt.registry import register


@register
class NeighbourMean(Estimator):
    """The unweighted mean of the most similar measured products."""

    name = "neighbours"

    def load(self, measured: pd.DataFrame | None, settings: EstimateSettings) -> Callable[[pd.DataFrame], pd.DataFrame]:
        index = ReferenceIndex(measured, Encoder(settings.encoder))
        return lambda products: neighbour_footprints(measured, *index.search(products, settings.neighbours))

    def data_version(self, settings: EstimateSettings) -> str:
        return model_revision(settings.encoder)

    def run(self, runner: Runner, products: pd.DataFrame, measured: pd.DataFrame | None) -> Estimates:
        if measured is None:
            raise InputError(
                "The neighbours estimator needs measured products. Pass --reference with a table of title and "
                "kg_co2e, or use --estimator calibrated, which needs none."
            )
        return super().run(runner, products, measured)

    def held_out(
        self, runner: Runner, reference: pd.DataFrame, groups: np.ndarray, neighbours: Neighbours
    ) -> Estimates:
        return neighbour_footprints(reference, *neighbours), {}
