"""A catalog as the arrays on which substitutes are compared."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, diags_array

from greentilt.data.catalog import Catalog
from greentilt.data.log import Log, Ragged, offsets_of
from greentilt.pcf.library.load import load_library
from greentilt.pcf.settings import EstimateSettings
from greentilt.serving.substitutes.titles import Sizes, read_title
from greentilt.serving.substitutes.vocabulary import FITTED_TYPES


@dataclass(frozen=True)
class Products:
    """Each array and each matrix has a row per item. A code is -1 where the item has no such thing.

    Attributes:
        types: A code per product type.
        families: The same, but rivals with different lifetimes, such as LED and halogen bulbs, have one code.
        lifetimes: A code for each lifetime among rivals, such as disposable or reusable.
        categories: A code per category.
        titles: A code per title, in alphabetical order.
        heads: The column in `words` of the last word of the product's name.
        marks: A code for the roles and features in its title.
        colours: A code for the colours in its title.
        is_fitted: Whether it is made for one model of another product.
        prices: NaN where unknown.
        sizes: (items, fields of `Sizes`) what its title states.
        services: How much of its service it gives, as estimated, or NaN.
        words: Its title, as a unit vector in which rare words weigh more.
        choices: 1 for each choice that its title makes, such as A4 paper.
        choice_kinds: 1 for the kind of each, such as the paper's size.
        models: 1 for each code in its title.
        buyers: 1 for each shopper who bought it in the training events.
    """

    types: np.ndarray
    families: np.ndarray
    lifetimes: np.ndarray
    categories: np.ndarray
    titles: np.ndarray
    heads: np.ndarray
    marks: np.ndarray
    colours: np.ndarray
    is_fitted: np.ndarray
    prices: np.ndarray
    sizes: np.ndarray
    services: np.ndarray
    words: csr_array
    choices: csr_array
    choice_kinds: csr_array
    models: csr_array
    buyers: csr_array

    @classmethod
    def of(cls, catalog: Catalog, log: Log | None = None) -> Self:
        """The catalog's items, in its order. Only the training events of `log` are read."""
        items, footprints = catalog.items, catalog.footprints
        types = pd.Series("", items.index) if footprints is None else footprints["product_type"]
        titles, distinct = items["title"].factorize(sort=True)
        facts = pd.DataFrame([read_title(title) for title in distinct])
        words, vocabulary = _presence(facts["words"])
        family, lifetime = _rivals(types)
        return cls(
            types=_codes(types),
            families=_codes(("rivals: " + family).fillna(types)),
            lifetimes=_codes(lifetime),
            categories=_codes(items["category"]),
            titles=titles,
            heads=vocabulary.get_indexer(facts["head"])[titles],
            marks=_codes(facts["marks"])[titles],
            colours=_codes(facts["colours"])[titles],
            is_fitted=facts["is_fitted"].to_numpy()[titles] | types.str.contains(FITTED_TYPES).to_numpy(),
            prices=items["price"].where(items["price"] > 0).to_numpy(np.float64),
            sizes=np.array(facts["sizes"].tolist())[titles],
            services=np.full(len(items), np.nan) if footprints is None else _services(footprints),
            words=_unit_vectors(words)[titles],
            choices=_presence(facts["choices"])[0][titles],
            choice_kinds=_presence([[kind for kind, _ in choices] for choices in facts["choices"]])[0][titles],
            models=_presence(facts["models"])[0][titles],
            buyers=_buyers(catalog, log),
        )

    def stated(self, size: str) -> np.ndarray:
        """One field of `Sizes` for every item."""
        return self.sizes[:, Sizes._fields.index(size)]

    @cached_property
    def pieces(self) -> np.ndarray:
        """How many each item holds. A title without a count means one."""
        return np.nan_to_num(self.stated("pieces"), nan=1)

    def are_rivals(self, items: np.ndarray, others: np.ndarray) -> np.ndarray:
        """For pairs of items, whether they do one job with different lifetimes."""
        return (self.families[items] == self.families[others]) & (self.lifetimes[items] != self.lifetimes[others])


def _codes(names: pd.Series) -> np.ndarray:
    return names.where(names != "").factorize(sort=True)[0].astype(np.int32)


def _rivals(types: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Each item's family of rivals and its lifetime in that family, or NaN."""
    library = load_library(EstimateSettings())
    rivals = library.rivals.set_axis(library.types["name"])
    rivals = rivals[rivals["kind"].fillna("") != ""]  # a razor's blades share its service, but are no razor
    return types.map(rivals["family"]).astype("str"), types.map(rivals["kind"]).astype("str")


def _services(footprints: pd.DataFrame) -> np.ndarray:
    own_part = footprints["kg_per_service"] - footprints["kg_upkeep"].fillna(0)
    return (footprints["kg_expected"] / own_part).where(own_part > 0).to_numpy(np.float64)


def _presence(rows: Sequence[Collection[Hashable]] | pd.Series) -> tuple[csr_array, pd.Index]:
    """A matrix with 1 for each entry of each row, and the entry of each column."""
    columns, entries = pd.Series([entry for row in rows for entry in sorted(row)], dtype=object).factorize(sort=True)
    offsets = offsets_of(np.array([len(row) for row in rows]))
    return csr_array((np.ones(len(columns), np.float32), columns, offsets), (len(rows), len(entries))), entries


def _unit_vectors(present: csr_array) -> csr_array:
    """A word's squared weight is its rarity, so a cosine is about the share of the titles' information in common."""
    weighted = present.multiply(np.log1p(present.shape[0] / present.sum(axis=0))).tocsr()
    totals = weighted.sum(axis=1)
    return (diags_array(1 / np.where(totals > 0, totals, 1)) @ weighted).sqrt().astype(np.float32)


def _buyers(catalog: Catalog, log: Log | None) -> csr_array:
    if log is None:
        return csr_array((len(catalog.items), 0), dtype=np.float32)
    events = log.train
    rows = catalog.rows(log.item_ids)[events.items]
    buyers = Ragged.from_pairs(rows[rows >= 0], events.rows[rows >= 0], len(catalog.items))
    return csr_array((np.ones(len(buyers.items), np.float32), buyers.items, buyers.offsets), (len(buyers), log.n_users))
