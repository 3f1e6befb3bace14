"""Scores an estimator on held-out products. Only an LLM's replies need Ray and the store."""

from collections import Counter
from dataclasses import replace
from functools import partial

import pandas as pd

from greentilt.config.tree import Config
from greentilt.errors import InputError
from greentilt.jobs.stages.llm import replies_to
from greentilt.pcf.benchmark import BenchmarkResult, Protocol, run_benchmark
from greentilt.pcf.encoder import Encoder
from greentilt.pcf.library.load import library_examples
from greentilt.pcf.llm.answers import check_fallbacks, llm_footprints
from greentilt.pcf.llm.prompts import build_prompts
from greentilt.pcf.neighbours import Neighbours, ReferenceIndex, neighbour_footprints
from greentilt.progress import logger, tracking
from greentilt.store.cache import StageCache


def benchmark(store: StageCache, reference: pd.DataFrame, protocol: Protocol, config: Config) -> BenchmarkResult:
    settings = config.estimate
    if settings.estimator in ("zero-shot", "few-shot"):
        unused: Counter[str] = Counter()
        result = run_benchmark(reference, settings, protocol, partial(_ask, store, reference, config, unused))
        return replace(result, fallbacks=unused.total())
    if settings.use_llm:
        raise InputError("benchmark scores calibrated and the LLM apart. Unset estimate.use_llm.")
    with tracking(f"Scoring {settings.estimator} on {len(reference):,} products", None):
        return run_benchmark(reference, settings, protocol)


def _ask(
    store: StageCache,
    reference: pd.DataFrame,
    config: Config,
    unused: Counter[str],
    products: pd.DataFrame,
    neighbours: Neighbours,
) -> pd.DataFrame:
    settings, examples = config.estimate, reference
    if settings.llm.examples == "library":
        examples = library_examples()
        neighbours = ReferenceIndex(examples, Encoder(settings.encoder)).search(products, settings.neighbours)
    quoted = None if settings.estimator == "zero-shot" else examples
    replies = replies_to(store, pd.Series(build_prompts(products, settings.llm, quoted, *neighbours)), config)
    fallback = neighbour_footprints(examples, *neighbours)
    estimates, fallbacks = llm_footprints(products, replies, fallback, settings.llm, settings.estimator)
    check_fallbacks(fallbacks, len(products), settings.llm)
    for cause, count in fallbacks.items():
        logger.info(f"LLM replies not used ({cause}): {count:,}")
    unused.update(fallbacks)
    return estimates
