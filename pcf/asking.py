"""Asks an LLM about products: which examples it sees, and what stands in for a reply that cannot be used."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np
import pandas as pd

from greentilt.errors import InputError
from greentilt.pcf.encoder import Encoder
from greentilt.pcf.estimator import Estimates, Estimator, Runner
from greentilt.pcf.footprints import Neighbours
from greentilt.pcf.library.load import library_examples
from greentilt.pcf.llm.answers import check_fallbacks, llm_footprints, read_answers
from greentilt.pcf.llm.prompts import build_prompts
from greentilt.pcf.neighbours import ReferenceIndex, neighbour_footprints
from greentilt.pcf.settings import EstimateSettings


class LlmEstimator(Estimator):
    """Takes an LLM's answer as the footprint. `quotes_examples` says whether a prompt shows similar products."""

    quotes_examples: ClassVar[bool]

    def run(self, runner: Runner, products: pd.DataFrame, measured: pd.DataFrame | None) -> Estimates:
        prompts = runner.prompts(products, _examples(measured, runner.settings), self.quotes_examples)
        return self._answers(runner, products, prompts)

    def held_out(
        self, runner: Runner, reference: pd.DataFrame, groups: np.ndarray, neighbours: Neighbours
    ) -> Estimates:
        settings, products = runner.settings, reference.drop(columns="kg_co2e")
        if settings.llm.examples == "library":
            prompts = prompter(library_examples(), settings, self.quotes_examples)(products)
        else:
            prompts = _prompts(products, reference, neighbours, settings, self.quotes_examples)
        return self._answers(runner, products, prompts)

    def _answers(self, runner: Runner, products: pd.DataFrame, prompts: pd.DataFrame) -> Estimates:
        replies, settings = runner.replies(prompts.pop("prompt")), runner.settings.llm
        estimates, fallbacks = llm_footprints(products, replies, prompts, settings, self.name)
        check_fallbacks(fallbacks, len(products), settings)
        return estimates, fallbacks


def llm_answers(
    runner: Runner, products: pd.DataFrame, measured: pd.DataFrame | None, estimates: pd.DataFrame
) -> tuple[pd.Series, dict[str, int]]:
    """Few-shot answers in kg as evidence for another estimator, whose own `estimates` guard against implausible ones.

    Returns:
        Each product's answer, or NaN, and the number of those without one by cause.
    """
    settings = runner.settings
    replies = runner.replies(runner.prompts(products, _examples(measured, settings), few_shot=True)["prompt"])
    answers = read_answers(
        products, replies, estimates["kg_co2e"].to_numpy(), settings.llm, estimates["kg_low"].to_numpy()
    )
    fallbacks = {str(cause): int(count) for cause, count in answers["cause"].value_counts().items() if cause}
    check_fallbacks(fallbacks, len(products), settings.llm)
    return answers["kg_co2e"], fallbacks


def prompter(
    examples: pd.DataFrame, settings: EstimateSettings, few_shot: bool
) -> Callable[[pd.DataFrame], pd.DataFrame]:
    """A function that gives each product its `prompt`, beside the footprint of its nearest `examples`."""
    index = ReferenceIndex(examples, Encoder(settings.encoder))
    return lambda products: _prompts(
        products, examples, index.search(products, settings.neighbours), settings, few_shot
    )


def _prompts(
    products: pd.DataFrame, examples: pd.DataFrame, nearest: Neighbours, settings: EstimateSettings, few_shot: bool
) -> pd.DataFrame:
    prompts = build_prompts(products, settings.llm, examples if few_shot else None, *nearest)
    return neighbour_footprints(examples, *nearest).assign(prompt=prompts)


def _examples(measured: pd.DataFrame | None, settings: EstimateSettings) -> pd.DataFrame:
    """The products that prompts quote and that the fallback averages."""
    choice = settings.llm.examples
    if measured is not None and (choice == "reference" or (choice == "auto" and not measured["own"].all())):
        return measured
    if choice == "reference":
        raise InputError("estimate.llm.examples is 'reference', but there is none. Pass --reference.")
    if choice == "library" or measured is None:
        return library_examples()
    return pd.concat([library_examples(), measured], join="inner", ignore_index=True)
