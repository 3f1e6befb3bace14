"""Scores an estimator on measured products that are hidden from it, beside two baselines."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from greentilt.data.footprints import KG_COLUMNS
from greentilt.errors import InputError
from greentilt.evaluation.decision import finite_or_none
from greentilt.pcf.encoder import Encoder
from greentilt.pcf.estimator import Estimator, Runner
from greentilt.pcf.footprints import Floats, Neighbours
from greentilt.pcf.learning.products import UNKNOWN, Codes, codes_of, groups_of
from greentilt.pcf.neighbours import nearest_outside_group, neighbour_footprints, product_texts
from greentilt.progress import logger

Protocol = Literal["leave-one-out", "company-out"]

MAX_KG = 10_000.0
ALL, SMALL = "all", "up to 10,000 kg"
CONSTANT, NEIGHBOUR_MEAN = "constant", "neighbour mean"


@dataclass(frozen=True)
class BenchmarkResult:
    """An estimator's errors on measured products.

    Attributes:
        predictions: For each product its title, category and true_kg_co2e, the estimator's four numbers and evidence,
            and the baselines' constant_kg_co2e and neighbour_kg_co2e. Nothing here is capped.
        scores: For each estimator and scope, n, rmse, mae, median_ae, spearman, median_factor and coverage, with
            predictions capped at the scope's limit, and then rmse_uncapped and mae_uncapped. The tested one is first.
        fallbacks: The products for which an LLM's reply could not be used.
    """

    predictions: pd.DataFrame
    scores: pd.DataFrame
    fallbacks: int

    @property
    def headline(self) -> dict[str, Any]:
        """The estimator's scores on the products of at most 10,000 kg. What is undefined is None."""
        row = self.scores[self.scores["scope"] == SMALL].iloc[0].drop(["estimator", "scope"])
        return finite_or_none(row.to_dict()) | {"n": int(row["n"])}


def held_out_groups(reference: pd.DataFrame, protocol: Protocol) -> Codes:
    """A row is estimated without the rows of its group: those with its title, or with its brand."""
    groups = groups_of(codes_of(reference["title"]))
    if protocol == "company-out":
        brands = codes_of(reference["brand"])
        if (brands == UNKNOWN).all():
            raise InputError("company-out needs a `brand` column. Add one, or use --protocol leave-one-out.")
        groups = np.where(brands == UNKNOWN, groups, brands)
    if len(np.unique(groups)) < 2:
        kind = "brands" if protocol == "company-out" else "titles"
        raise InputError(f"{protocol} needs a reference with at least two different {kind}. Add more products.")
    return groups


def visible_fields(reference: pd.DataFrame, protocol: Protocol) -> pd.DataFrame:
    """What an estimator is given: title, detail, brand and category; with a company held out, title and category.

    Never the weight: the Carbon Catalogue's label is its weight times an intensity.
    """
    visible = reference.assign(price=np.nan, weight_kg=np.nan).reset_index(drop=True)
    if protocol == "leave-one-out":
        return visible
    # A number still says which rows share a company; its name would hint at what it makes.
    numbers = pd.Series(pd.factorize(codes_of(visible["brand"]))[0]).astype("str")
    return visible.assign(detail="", brand=("#" + numbers).where(visible["brand"] != "", ""))


def held_out_neighbours(reference: pd.DataFrame, encoder: Encoder, protocol: Protocol, k: int) -> Neighbours:
    """Each row's nearest permitted rows, (n, k). k is cut to what every row has."""
    groups = held_out_groups(reference, protocol)
    visible = visible_fields(reference, protocol)
    vectors = encoder.encode(product_texts(visible.assign(brand="") if protocol == "company-out" else visible))
    fewest = len(groups) - int(np.unique(groups, return_counts=True)[1].max())
    return nearest_outside_group(vectors, vectors, groups, groups, min(k, fewest))


def run_benchmark(reference: pd.DataFrame, estimator: Estimator, runner: Runner, protocol: Protocol) -> BenchmarkResult:
    """Estimate each product of `reference` without those of its group, and score that beside the two baselines."""
    settings, groups = runner.settings, held_out_groups(reference, protocol)
    logger.info(f"Scoring {estimator.name} on {len(reference):,} products ...")
    neighbours = held_out_neighbours(reference, Encoder(settings.encoder), protocol, settings.neighbours)
    estimates, fallbacks = estimator.held_out(runner, visible_fields(reference, protocol), groups, neighbours)
    for cause, count in fallbacks.items():
        logger.warning(f"LLM replies not used ({cause}): {count:,}")
    true = reference["kg_co2e"].to_numpy(dtype=float)
    contenders = {
        estimator.name: estimates.reset_index(drop=True),
        NEIGHBOUR_MEAN: neighbour_footprints(reference, *neighbours),
        CONSTANT: _held_out_constant(true, groups),
    }
    predictions = (
        reference[["title", "category"]]
        .reset_index(drop=True)
        .assign(true_kg_co2e=true)
        .join(contenders[estimator.name].filter([*KG_COLUMNS, "evidence"]))
        .assign(
            constant_kg_co2e=contenders[CONSTANT]["kg_co2e"], neighbour_kg_co2e=contenders[NEIGHBOUR_MEAN]["kg_co2e"]
        )
    )
    scores = [
        {"estimator": name, "scope": scope} | _score_scope(true, table, limit)
        for name, table in contenders.items()
        for scope, limit in ((ALL, np.inf), (SMALL, MAX_KG))
    ]
    table = pd.DataFrame(scores)
    # Leaving a row out nudges the constant away from it, which is no ranking.
    table.loc[table["estimator"] == CONSTANT, "spearman"] = np.nan
    return BenchmarkResult(predictions, table, sum(fallbacks.values()))


def _score_scope(true: Floats, estimates: pd.DataFrame, limit_kg: float) -> dict[str, float]:
    """The paper caps its LLM's answers at the scope's limit. Here every contender gets the same cap."""
    inside = true <= limit_kg
    true, estimates = true[inside], estimates[inside]
    uncapped = score(true, estimates)
    capped = score(true, estimates.assign(kg_co2e=estimates["kg_co2e"].clip(upper=limit_kg)))
    return capped | {"rmse_uncapped": uncapped["rmse"], "mae_uncapped": uncapped["mae"]}


def score(true: Floats, estimates: pd.DataFrame) -> dict[str, float]:
    """Errors in kg, rank agreement, the median factor off and the share inside the interval. NaN if undefined."""
    if not len(true):
        return {"n": 0} | dict.fromkeys(["rmse", "mae", "median_ae", "spearman", "median_factor", "coverage"], np.nan)
    kg, low, high = (estimates[name].to_numpy(dtype=float) for name in ("kg_co2e", "kg_low", "kg_high"))
    error = np.abs(kg - true)
    return {
        "n": len(true),
        "rmse": float(np.sqrt(np.mean(error**2))),
        "mae": float(error.mean()),
        "median_ae": float(np.median(error)),
        "spearman": float(spearmanr(true, kg).statistic) if np.ptp(true) and np.ptp(kg) else np.nan,
        "median_factor": float(np.exp(np.median(np.abs(np.log(kg / true))))),
        "coverage": float(np.mean((low <= true) & (true <= high))),
    }


def _held_out_constant(true: Floats, groups: Codes) -> pd.DataFrame:
    """The median and central 80% of the rows outside each row's group."""
    order = np.argsort(true)
    ranked = true[order]
    quantiles = np.empty((len(true), 3))
    for ranks in pd.Series(groups[order]).groupby(groups[order]).indices.values():
        # The j-th smallest of the rest lies one further along for each of the group's ranks before it.
        position = np.array([0.5, 0.1, 0.9]) * (len(true) - len(ranks) - 1)
        sides = np.array([np.floor(position), np.ceil(position)], dtype=np.int64)
        below, above = ranked[sides + np.searchsorted(ranks - np.arange(len(ranks)), sides, side="right")]
        quantiles[order[ranks]] = below + (above - below) * (position % 1)
    return pd.DataFrame(quantiles, columns=["kg_co2e", "kg_low", "kg_high"])
