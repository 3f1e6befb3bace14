"""The default estimator. `pcf.calibrated` has its mathematics."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from greentilt.errors import InputError
from greentilt.pcf.asking import llm_answers
from greentilt.pcf.encoder import Encoder, model_revision
from greentilt.pcf.estimator import Estimates, Estimator, Runner
from greentilt.pcf.footprints import Neighbours
from greentilt.pcf.library.load import load_library
from greentilt.pcf.settings import EstimateSettings
from greentilt.registry import register


@register
class Calibrated(Estimator):
    """A library of product types, corrected by measured products and, with `estimate.use_llm`, by an LLM."""

    name = "calibrated"
    shrinks_errors = True
    obeys_corrections = True

    def load(self, measured: pd.DataFrame | None, settings: EstimateSettings) -> Callable[[pd.DataFrame], pd.DataFrame]:
        from greentilt.pcf.calibrated import CalibratedEstimator

        encoder, multilingual = Encoder(settings.encoder), Encoder(settings.multilingual_encoder)
        return CalibratedEstimator(encoder, measured, multilingual, settings).estimate

    def data_version(self, settings: EstimateSettings) -> str:
        return f"{model_revision(settings.encoder)} {load_library(settings).digest}"

    def hides_folds(self, settings: EstimateSettings) -> bool:
        return not settings.use_llm

    def run(self, runner: Runner, products: pd.DataFrame, measured: pd.DataFrame | None) -> Estimates:
        from greentilt.pcf.languages.survey import with_languages

        products = with_languages(products, runner.settings)
        if measured is not None:
            measured = with_languages(measured, runner.settings)
        estimates = runner.estimates(products, measured)
        if not runner.settings.use_llm:
            return estimates, {}
        answers, fallbacks = llm_answers(runner, products, measured, estimates)
        return runner.estimates(products.assign(llm_kg_co2e=answers), measured), fallbacks

    def held_out(
        self, runner: Runner, reference: pd.DataFrame, groups: np.ndarray, neighbours: Neighbours
    ) -> Estimates:
        from greentilt.pcf.calibrated import CalibratedEstimator
        from greentilt.pcf.languages.survey import with_languages

        if runner.settings.use_llm:
            raise InputError("benchmark scores calibrated and the LLM apart. Unset estimate.use_llm.")
        settings = runner.settings
        estimator = CalibratedEstimator(
            Encoder(settings.encoder), None, Encoder(settings.multilingual_encoder), settings
        )
        return estimator.estimate_held_out(with_languages(reference, settings), groups), {}
