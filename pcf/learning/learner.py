"""Updates the belief about items with a set of measured products."""

from functools import cached_property
from typing import Self

import faiss
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from greentilt.data.footprints import format_kg
from greentilt.pcf.belief import Belief
from greentilt.pcf.footprints import Floats, quote
from greentilt.pcf.learning.process import ResidualProcess, fit_variances
from greentilt.pcf.learning.products import UNKNOWN, LeftOut, Measured, Products, groups_of, sample_rows
from greentilt.pcf.learning.trust import Neighbourhood, fit_trust, neighbourhood, trusted_mixture
from greentilt.pcf.mixture import LogMixture
from greentilt.pcf.neighbours import nearest_outside_group

NEIGHBOURS = 16
MAX_TRUST_ROWS = 700
MAX_EXACT_SEARCH_ROWS = 20_000
PROBED_LISTS = 8
RELATED, DUPLICATE = (0.45, 0.75), (0.8, 0.92)  # title similarities over which relevance rises from 0 to 1
MIN_RELEVANCE = 0.02


class Learner:
    """Learns from an outside reference, which may count in other units than the catalog does.

    Args:
        measured: The products to learn from.
        fitted: Another learner whose variances and trust are taken over. By default they are fitted on `measured`.
    """

    def __init__(self, measured: Measured, fitted: Self | None = None) -> None:
        self._measured = measured
        # NumPy and SciPy each have a pool of BLAS threads. Called in turn, they spin on each other's cores.
        with threadpool_limits(1, "blas"):
            self._variances: Floats = fitted._variances if fitted else fit_variances(measured)
            self._process = ResidualProcess(measured, self._variances)
            self._trust: Floats = fitted._trust if fitted else self._fit_trust()

    def update(self, belief: Belief, query: Products, left_out: LeftOut | None = None) -> Belief:
        """The belief about some items after the measurements, with what these changed added to its evidence.

        Args:
            belief: The belief before.
            query: The same items, from `Products.describe`.
            left_out: Hides some of the measured products from each item.
        """
        around = self._neighbourhood(query, left_out)
        learnt = trusted_mixture(self._trust, around)
        relevance = self._relevance(query, around, learnt)
        relevance[relevance < MIN_RELEVANCE] = 0
        source, evidence = list(belief.source), list(belief.evidence)
        neighbour_weight = learnt.weight[:, :NEIGHBOURS] + learnt.weight[:, NEIGHBOURS:-2]  # as a repeat or a variant
        similarity = 1 - around.feature("distance")
        for item in np.flatnonzero(relevance):
            if relevance[item] >= 0.5:
                source[item] = "learnt"
            change = np.exp(relevance[item] * (around.means[item, -1] - query.prior_mean[item]))
            evidence[item] += f"; x{change:.3g} from measured products ({len(self._measured):,})"
            if (weight := relevance[item] * neighbour_weight[item].sum()) >= 0.2:
                slot = neighbour_weight[item].argmax()
                row = around.rows[item, slot]
                evidence[item] += (
                    f"; {weight:.0%} a variant of one, likeliest {quote(self._measured.title_text[row])}, "
                    f"{format_kg(np.exp(self._measured.log_kg[row]))}, similarity {similarity[item, slot]:.2f}"
                )
        return belief._replace(mixture=belief.mixture.blend(learnt, relevance), source=source, evidence=evidence)

    def _fit_trust(self) -> Floats:
        """Fit on measured products that pose as three kinds of item: a new title, a repeated title and a new brand."""
        measured = self._measured
        sample = sample_rows(len(measured), MAX_TRUST_ROWS)
        titles = groups_of(measured.title)
        is_repeated = pd.Index(titles).duplicated(keep=False)
        poses = (
            (titles, np.ones(len(sample), bool)),
            (np.arange(len(measured)), is_repeated[sample]),
            (groups_of(measured.brand), measured.brand[sample] != UNKNOWN),
        )
        query = measured.take(sample)
        predictions = self._process.predict_each(query, [LeftOut(groups[sample], groups) for groups, _ in poses])
        cases = []
        for (groups, kept), (mean, sd) in zip(poses, predictions, strict=True):
            posing = query.take(kept)
            rows = self._nearest(posing, LeftOut(groups[sample[kept]], groups))
            cases.append(neighbourhood(posing, measured, rows, mean[kept], sd[kept]))
        all_cases = Neighbourhood(*map(np.concatenate, zip(*cases, strict=True)))
        return fit_trust(all_cases, np.concatenate([query.log_kg[kept] for _, kept in poses]))

    @cached_property
    def _index(self) -> faiss.Index:
        vectors = self._measured.search_vector
        index: faiss.Index = faiss.IndexFlatIP(vectors.shape[1])
        if len(vectors) > MAX_EXACT_SEARCH_ROWS:
            lists = int(np.sqrt(len(vectors)))
            index = faiss.index_factory(vectors.shape[1], f"IVF{lists},SQ8", faiss.METRIC_INNER_PRODUCT)
            index.train(vectors[sample_rows(len(vectors), 40 * lists)])
            faiss.extract_index_ivf(index).nprobe = PROBED_LISTS
        index.add(vectors)
        return index

    def _nearest(self, query: Products, left_out: LeftOut | None) -> np.ndarray:
        if left_out is None:
            return self._index.search(query.search_vector, NEIGHBOURS)[1]
        return nearest_outside_group(query.search_vector, self._measured.search_vector, *left_out, NEIGHBOURS)[1]

    def _neighbourhood(self, query: Products, left_out: LeftOut | None) -> Neighbourhood:
        rows = self._nearest(query, left_out)
        return neighbourhood(query, self._measured, rows, *self._process.predict(query, left_out))

    def _relevance(self, query: Products, around: Neighbourhood, learnt: LogMixture) -> Floats:
        """The share of each item's belief that the measured products take over.

        That is all of it for a near-duplicate, or within the reference's own categories. Elsewhere the reference may
        count in other units, so it must be related, agree roughly with the library, and be no vaguer than it.
        """
        similarity = 1 - around.feature("distance").min(axis=1)
        related = relatedness(around)
        median, sd = learnt.median_and_sd()
        agreement = 1 - _ramp(abs(median - query.prior_mean) / query.prior_sd, 2.5, 4)
        sharpness = 1 - _ramp(sd / query.prior_sd, 1.1, 1.6)
        in_category = np.isin(query.category, self._measured.category)
        familiar = np.where(query.category == UNKNOWN, np.minimum(2 * related, 1) * in_category, in_category)
        return np.maximum.reduce([familiar, _ramp(similarity, *DUPLICATE), related * agreement * sharpness])


def relatedness(around: Neighbourhood) -> Floats:
    """How far each item shares a type or a title with one of its neighbours, from 0 to 1."""
    shares_type = (around.feature("same type") * (around.rows >= 0)).max(axis=1)
    return np.maximum(_ramp(1 - around.feature("distance").min(axis=1), *RELATED), 0.9 * shares_type)


def _ramp(values: Floats, start: float, stop: float) -> Floats:
    """A straight rise from 0 at `start` to 1 at `stop`."""
    return np.clip((values - start) / (stop - start), 0, 1)
