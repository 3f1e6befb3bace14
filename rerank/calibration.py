"""From a query's scores to the probabilities of a hit."""

import numpy as np

from rerank.candidates import Candidates, Heldout
from rerank.rule import Calibration


def probabilities(calibration: Calibration, candidates: Candidates) -> np.ndarray:
    return np.exp(calibration.intercept - calibration.rank * np.log1p(candidates.ranked.positions))


def fit(sample: Heldout) -> Calibration:
    return Calibration()
