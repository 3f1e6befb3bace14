"""Finds each item's substitutes: the same kind of product, of a like size and price, close in title or in buyers.

Items are sorted so that like ones lie together, and each is compared only with those near it. So the work is linear.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from greentilt.data.log import Ragged
from greentilt.serving.substitutes.products import Products
from greentilt.serving.substitutes.titles import Sizes

MOST_SUBSTITUTES = 20
BLOCK, REACH = 128, 256  # items that are compared at once, and with how many on each side of them
SIZE_FACTOR, LENGTH_FACTOR, PRICE_FACTOR = 1.34, 1.25, 1.5  # the first lets 12 oz stand for 16 oz
ESTIMATED_SIZE_FACTOR, ESTIMATED_KG_FACTOR = 2.0, 3.0  # for sizes that no title states
CLOSE, CLOSER, VERY_CLOSE = 0.3, 0.45, 0.6  # cosines of titles
FEWEST_SHARED_BUYERS, CLOSE_IN_BUYERS = 5, 0.15  # the second is a cosine
BY_TYPE, BY_CATEGORY, BY_TITLE = range(3)  # what shows that two items are one kind of product
EQUAL_TITLES = 5  # more items with one title come after all other substitutes


@dataclass(frozen=True)
class Substitutes:
    """A relation over a catalog's rows.

    Attributes:
        of_item: Each item's substitutes, the closest first.
        by_title: For each entry, whether the titles are close. If not, the buyers are.
    """

    of_item: Ragged
    by_title: np.ndarray


def find_substitutes(products: Products) -> Substitutes:
    """At most `MOST_SUBSTITUTES` for each item."""
    place, copies = _places_among_equal_titles(products)
    found = [np.empty((4, 0))]
    for basis, items, others in _blocks(products):
        item, other, closeness, by_title = _substitutes_among(products, items, others, basis)
        is_spare = abs(place[item] - place[other]) * copies[other] > EQUAL_TITLES / 2
        found.append(_best(np.array([item, other, closeness - 2 * is_spare, by_title])))  # no closeness exceeds 2
    item, other, _, by_title = _best(np.concatenate(found, axis=1))
    offsets = np.searchsorted(item, np.arange(len(products.types) + 1))
    return Substitutes(Ragged(offsets, other.astype(np.int32)), by_title.astype(bool))


def _substitutes_among(products: Products, items: np.ndarray, others: np.ndarray, basis: int) -> tuple[np.ndarray, ...]:
    """The item, the substitute, the closeness and whether that is of titles, for each pair of substitutes."""
    closeness, by_title = _closeness(products, items, others, basis)
    closeness *= _are_kin(products, items, others, basis)
    rows, columns = np.flatnonzero(closeness.any(axis=1)), np.flatnonzero(closeness.any(axis=0))
    first, second = np.nonzero(
        closeness[np.ix_(rows, columns)] * _serves_same_need(products, items[rows], others[columns])
    )
    first, second = rows[first], columns[second]
    return items[first], others[second], closeness[first, second], by_title[first, second]


def _best(pairs: np.ndarray) -> np.ndarray:
    """Of columns (item, other, closeness, ...), each item's closest, in order. Ties keep their order."""
    pairs = pairs[:, np.lexsort((-pairs[2], pairs[0]))]
    return pairs[:, np.arange(pairs.shape[1]) - np.searchsorted(pairs[0], pairs[0]) < MOST_SUBSTITUTES]


def _places_among_equal_titles(products: Products) -> tuple[np.ndarray, np.ndarray]:
    """Each item's place from 0 to 1 among those with its title, by price, and their number."""
    titles, order = products.titles, np.lexsort((products.prices, products.titles))
    copies = np.bincount(titles)[titles]
    return (np.argsort(order) - np.searchsorted(titles[order], titles) + 0.5) / copies, copies


def _blocks(products: Products) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """For each basis, runs of items with those that they are compared with."""
    untyped, uncategorised = products.types < 0, products.categories < 0
    mixed = np.isin(products.categories, products.categories[untyped])
    everything = np.full(len(untyped), 0 if untyped.any() and uncategorised.any() else -1)
    for basis, groups in enumerate([products.families, np.where(mixed, products.categories, -1), everything]):
        first_key = products.categories if basis == BY_TYPE else products.heads
        order = np.lexsort((products.prices, products.titles, first_key, groups))
        order = order[groups[order] >= 0]
        groups = groups[order]
        for start in range(0, len(order), BLOCK):
            end = min(start + BLOCK, len(order))
            low = max(start - REACH, np.searchsorted(groups, groups[start]))
            high = min(end + REACH, np.searchsorted(groups, groups[end - 1], "right"))
            if _are_kin(products, order[start:end], order[low:high], basis).any():
                yield basis, order[start:end], order[low:high]


def _are_kin(products: Products, items: np.ndarray, others: np.ndarray, basis: int) -> np.ndarray:
    """(items, others) whether they are one kind of product on this basis. Only one basis applies to a pair."""
    a, b = items[:, None], others[None, :]
    if basis == BY_TYPE:
        return (products.families[a] == products.families[b]) & (a != b)
    one_untyped = (products.types[a] < 0) | (products.types[b] < 0)
    one_uncategorised = (products.categories[a] < 0) | (products.categories[b] < 0)
    in_basis = one_uncategorised if basis == BY_TITLE else products.categories[a] == products.categories[b]
    return one_untyped & in_basis & (a != b)


def _closeness(products: Products, items: np.ndarray, others: np.ndarray, basis: int) -> tuple[np.ndarray, np.ndarray]:
    """(items, others) how close each pair is, or 0 if not close enough; and whether their titles are close."""
    a, b = items[:, None], others[None, :]
    heads = products.heads  # a shredder's title lacks the head of "Shredder oil"
    same_name = _has_head(products.words, items, heads[others]) | (heads[b] < 0)
    same_name &= _has_head(products.words, others, heads[items]).T | (heads[a] < 0)
    in_two_categories = (products.categories[a] != products.categories[b]) & ~products.are_rivals(a, b)
    needed = VERY_CLOSE if basis == BY_TITLE else np.where(same_name & ~in_two_categories, CLOSE, CLOSER)
    titles, shared = _overlap(products.words, items, others), _overlap(products.buyers, items, others)
    buyers = shared / np.sqrt(np.maximum(_counts(products.buyers, a) * _counts(products.buyers, b), 1))
    by_title = titles >= needed
    by_buyers = (shared >= FEWEST_SHARED_BUYERS) & (buyers >= CLOSE_IN_BUYERS) & (basis != BY_TITLE)
    is_close = (by_title | by_buyers) & (same_name | ~(products.is_vague[a] | products.is_vague[b]))
    is_close &= (titles >= VERY_CLOSE) | ~(products.needs_content[a] | products.needs_content[b])
    return np.where(is_close, titles + buyers * by_buyers, 0), by_title


def _serves_same_need(products: Products, items: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(items, others) whether nothing in their titles, sizes and prices speaks against it."""
    a, b = items[:, None], others[None, :]
    agrees = products.marks[a] == products.marks[b]
    agrees &= _overlap(products.choice_kinds, items, others) == _overlap(products.choices, items, others)
    agrees &= ~_has_head(products.made_for, items, products.heads[others])  # "Case for iPhone" is no iPhone
    agrees &= ~_has_head(products.made_for, others, products.heads[items]).T
    no_models = _counts(products.models, a) + _counts(products.models, b) == 0
    agrees &= (
        no_models | (_overlap(products.models, items, others) > 0) | ~(products.is_fitted[a] | products.is_fitted[b])
    )
    agrees &= (products.colours[a] == products.colours[b]) | ~(products.needs_colour[a] | products.needs_colour[b])

    def differ(values: np.ndarray, factor: float) -> np.ndarray:
        """Never where one is NaN."""
        return (values[a] > factor * values[b]) | (values[b] > factor * values[a])

    for size in set(Sizes._fields) - {"pieces"}:
        agrees &= ~differ(products.stated(size), LENGTH_FACTOR if size in ("inches", "metres") else SIZE_FACTOR)
    materials = products.materials.codes
    other_pack = differ(products.pieces, SIZE_FACTOR) | differ(products.prices, PRICE_FACTOR)
    other_pack |= differ(products.services, ESTIMATED_SIZE_FACTOR) & (products.types[a] == products.types[b])
    other_pack |= differ(products.plain_kg, ESTIMATED_KG_FACTOR) & (materials[a] == materials[b])
    return agrees & (~other_pack | products.are_rivals(a, b))  # one cloth nappy replaces a pack of disposables


def _has_head(words: csr_array, items: np.ndarray, heads: np.ndarray) -> np.ndarray:
    """(items, heads) whether each item's row of `words` has each head. It has none that is -1."""
    has = np.zeros((len(items), len(heads)), bool)
    has[:, heads >= 0] = words[items][:, heads[heads >= 0]].toarray() > 0
    return has


def _overlap(matrix: csr_array, items: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(items, others) the products of their rows, in a time that does not grow with the number of columns."""
    rows = matrix[np.concatenate([items, others])]
    used, columns = np.unique(rows.indices, return_inverse=True)
    rows = csr_array((rows.data, columns, rows.indptr), (rows.shape[0], len(used)))
    return (rows[: len(items)] @ rows[len(items) :].T).toarray()


def _counts(matrix: csr_array, rows: np.ndarray) -> np.ndarray:
    return (matrix.indptr[rows + 1] - matrix.indptr[rows]).astype(np.int64)
