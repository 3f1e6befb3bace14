"""Updates the belief about items with a set of measured products."""

from functools import cached_property
from typing import NamedTuple

import faiss
import numpy as np
from numpy.typing import NDArray

from greentilt.data.footprints import format_kg
from greentilt.pcf.footprints import Floats, quote
from greentilt.pcf.learning.process import ResidualProcess, fit_variances
from greentilt.pcf.learning.products import UNKNOWN, LeftOut, Products, evenly_sampled, groups_of
from greentilt.pcf.learning.trust import Neighbourhood, fit_trust, neighbourhood, trusted_mixture
from greentilt.pcf.mixture import LogMixture
from greentilt.pcf.neighbours import nearest_outside_group
from greentilt.pcf.prior import Belief

NEIGHBOURS = 16
MAX_TRUST_ROWS = 700
MAX_EXACT_SEARCH_ROWS = 20_000
PROBED_LISTS = 8
RELATED, DUPLICATE = (0.45, 0.75), (0.8, 0.92)  # title similarities over which trust rises from 0 to 1
MIN_SHARE = 0.02


class Fitted(NamedTuple):
    variances: Floats
    trust: Floats


class Measured(NamedTuple):
    products: Products
    log_kg: Floats
    titles: NDArray[np.object_]

    def take(self, rows: NDArray[np.integer]) -> "Measured":
        return Measured(self.products.take(rows), self.log_kg[rows], self.titles[rows])


def fit(measured: Measured) -> Fitted:
    """Trust is fitted on three kinds of stranger: a repeated title, a new title and a new brand."""
    products, log_kg, _ = measured
    variances = fit_variances(products, log_kg)
    process = ResidualProcess(products, log_kg, variances)
    sample = evenly_sampled(len(products), MAX_TRUST_ROWS)
    titles = groups_of(products.title)
    cases, answers = [], []
    for groups, asking in (
        (titles, sample),
        (np.arange(len(products)), sample[_is_repeated(titles)[sample]]),
        (groups_of(products.brand), sample[products.brand[sample] != UNKNOWN]),
    ):
        query, left_out = products.take(asking), LeftOut(groups[asking], groups)
        _, rows = nearest_outside_group(query.text, products.text, *left_out, NEIGHBOURS)
        cases.append(neighbourhood(query, products, log_kg, rows, process.predict(query, left_out)))
        answers.append(log_kg[asking])
    around = Neighbourhood(*map(np.concatenate, zip(*cases, strict=True)))
    return Fitted(variances, fit_trust(around, np.concatenate(answers)))


class Learner:
    """`same_catalog` says that the measured products come from the items' own catalog, in its units."""

    def __init__(self, measured: Measured, fitted: Fitted, same_catalog: bool) -> None:
        self._measured, self._trust, self._same_catalog = measured, fitted.trust, same_catalog
        self._process = ResidualProcess(measured.products, measured.log_kg, fitted.variances)

    @cached_property
    def _index(self) -> faiss.Index:
        vectors = self._measured.products.text
        index: faiss.Index
        if len(vectors) <= MAX_EXACT_SEARCH_ROWS:
            index = faiss.IndexFlatIP(vectors.shape[1])
        else:
            lists = int(np.sqrt(len(vectors)))
            index = faiss.index_factory(vectors.shape[1], f"IVF{lists},SQ8", faiss.METRIC_INNER_PRODUCT)
            index.train(vectors[evenly_sampled(len(vectors), 40 * lists)])
            faiss.extract_index_ivf(index).nprobe = PROBED_LISTS
        index.add(vectors)
        return index

    def _surroundings(self, query: Products, left_out: LeftOut | None) -> tuple[NDArray[np.int64], Neighbourhood]:
        products, log_kg, _ = self._measured
        if left_out is None:
            _, rows = self._index.search(query.text, NEIGHBOURS)
        else:
            _, rows = nearest_outside_group(query.text, products.text, *left_out, NEIGHBOURS)
        return rows, neighbourhood(query, products, log_kg, rows, self._process.predict(query, left_out))

    def update(self, belief: Belief, query: Products, left_out: LeftOut | None = None) -> Belief:
        products, log_kg, _ = self._measured
        rows, around = self._surroundings(query, left_out)
        similarity = 1 - around.feature("distance")
        learnt = trusted_mixture(self._trust, around)
        share = np.ones(len(query)) if self._same_catalog else self._relevance(query, around, similarity, learnt)
        share[share < MIN_SHARE] = 0
        source, evidence = list(belief.source), list(belief.evidence)
        trusted = learnt.weight[:, :NEIGHBOURS] + learnt.weight[:, NEIGHBOURS:-2]
        for item in np.flatnonzero(share):
            slot = int(trusted[item].argmax())
            if share[item] >= 0.5:
                source[item] = "learnt"
            change = np.exp(share[item] * (around.means[item, -1] - query.centre[item]))
            evidence[item] += f"; x{change:.3g} from {len(products):,} measured products"
            if (weight := share[item] * trusted[item].sum()) >= 0.2:
                row = rows[item, slot]
                evidence[item] += (
                    f"; {weight:.0%} a variant of one, likeliest {quote(self._measured.titles[row])}, "
                    f"{format_kg(np.exp(log_kg[row]))}, similarity {similarity[item, slot]:.2f}"
                )
        return Belief(belief.mixture.blend(learnt, share), belief.product_type, source, evidence)

    def _relevance(self, query: Products, around: Neighbourhood, similarity: Floats, learnt: LogMixture) -> Floats:
        """The share of each belief that an outside reference takes over.

        All of it for a near-duplicate or within the reference's own categories. Elsewhere the reference may
        count in other units, so it must be related, agree roughly with the library, and be no vaguer than it.
        """
        categories = self._measured.products.category
        best = similarity.max(axis=1)
        related = np.maximum(_ramp(best, *RELATED), 0.9 * (around.feature("same type") * around.present).max(axis=1))
        centre, spread = learnt.centre_and_spread()
        agreement = 1 - _ramp(np.abs(centre - query.centre) / query.spread, 2.5, 4)
        sharpness = 1 - _ramp(spread / query.spread, 1.1, 1.6)
        in_category = np.isin(query.category, categories)
        familiar = np.where(query.category == UNKNOWN, np.minimum(2 * related, 1) * in_category, in_category)
        return np.maximum.reduce([familiar, _ramp(best, *DUPLICATE), related * agreement * sharpness])


def _ramp(values: Floats, start: float, stop: float) -> Floats:
    return np.clip((values - start) / (stop - start), 0, 1)


def _is_repeated(groups: NDArray[np.int64]) -> NDArray[np.bool_]:
    _, inverse, counts = np.unique(groups, return_inverse=True, return_counts=True)
    return counts[inverse] > 1
