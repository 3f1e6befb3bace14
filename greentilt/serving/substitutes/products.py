"""A catalog as the arrays on which substitutes are compared."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, diags_array

from greentilt.data.catalog import Catalog
from greentilt.data.footprints import OWN, is_unknown, own_footprints
from greentilt.data.log import Log, Ragged, offsets_of
from greentilt.pcf.library.load import load_library
from greentilt.pcf.settings import EstimateSettings
from greentilt.serving.substitutes import vocabulary
from greentilt.serving.substitutes.evidence import greener_versions, type_probabilities
from greentilt.serving.substitutes.titles import Sizes, read_title

SURE_TYPE = 0.8  # a probability


@dataclass(frozen=True)
class Products:
    """Each array and each matrix has a row per item. A code is -1 where the item has no such thing.

    Attributes:
        types: A code per product type.
        families: The same, but rivals with different lifetimes, such as LED and halogen bulbs, have one code.
        lifetimes: A code for each lifetime among rivals, such as disposable or reusable.
        is_doubtful: Whether it has a type that may be wrong.
        is_vague: Whether its type, if it has one, leaves open what it is.
        categories: A code per category.
        titles: A code per title, in alphabetical order.
        heads: The column in `words` of the last word of the product's name.
        lines: A code for the first words of that name.
        marks: A code for the roles and features in its title.
        colours: A code for the colours in its title.
        materials: The one that its title names, or "".
        needs_colour: Whether another colour would not do.
        needs_content: Whether it is bought for what it says, as a book is.
        is_fitted: Whether it is made for one model of another product.
        prices: NaN where unknown.
        sizes: (items, fields of `Sizes`) what its title states.
        services: How much of its service it gives, as estimated, or NaN.
        plain_kg: Its footprint if that is an estimate which no greener version has lowered, or NaN.
        words: Its title, as a unit vector in which rare words weigh more.
        made_for: 1 in the same columns for each word that says what it goes with.
        choices: 1 for each choice that its title makes, such as A4 paper.
        choice_kinds: 1 for the kind of each, such as the paper's size.
        models: 1 for each code in its title.
        buyers: 1 for each shopper who bought it in the training events.
    """

    types: np.ndarray
    families: np.ndarray
    lifetimes: np.ndarray
    is_doubtful: np.ndarray
    is_vague: np.ndarray
    categories: np.ndarray
    titles: np.ndarray
    heads: np.ndarray
    lines: np.ndarray
    marks: np.ndarray
    colours: np.ndarray
    materials: pd.Categorical
    needs_colour: np.ndarray
    needs_content: np.ndarray
    is_fitted: np.ndarray
    prices: np.ndarray
    sizes: np.ndarray
    services: np.ndarray
    plain_kg: np.ndarray
    words: csr_array
    made_for: csr_array
    choices: csr_array
    choice_kinds: csr_array
    models: csr_array
    buyers: csr_array

    @classmethod
    def of(cls, catalog: Catalog, log: Log | None = None) -> Self:
        """The catalog's items, in its order. Only the training events of `log` are read."""
        items, footprints = catalog.items, catalog.footprints
        if footprints is None:  # a run on other indicators
            footprints = own_footprints(items.assign(kg_co2e=np.nan))
        types = footprints["product_type"]
        titles, distinct = items["title"].factorize(sort=True)
        facts = pd.DataFrame([read_title(title) for title in distinct])
        words, columns = _presence(facts["words"])
        family, lifetime = _rivals(types)
        is_doubtful = type_probabilities(footprints) < SURE_TYPE
        is_fitted = facts["is_fitted"].to_numpy()[titles] | types.str.contains(vocabulary.FITTED_TYPES).to_numpy()
        is_plain = (footprints["source"] != OWN) & ~is_unknown(footprints) & (greener_versions(footprints) == "")
        return cls(
            types=_codes(types),
            families=_codes(("rivals: " + family).fillna(types)),
            lifetimes=_codes(lifetime),
            is_doubtful=is_doubtful,
            is_vague=is_doubtful | ((types == "") | types.str.contains(vocabulary.VAGUE_TYPES)).to_numpy(),
            categories=_codes(items["category"]),
            titles=titles,
            heads=columns.get_indexer(facts["head"])[titles],
            lines=_codes(facts["line"])[titles],
            marks=_codes(facts["marks"])[titles],
            colours=_codes(facts["colours"])[titles],
            materials=pd.Categorical(facts["material"])[titles],
            needs_colour=is_fitted | types.str.contains(vocabulary.BOUGHT_FOR_COLOUR_TYPES).to_numpy(),
            needs_content=types.str.contains(vocabulary.BOUGHT_FOR_CONTENT_TYPES).to_numpy(),
            is_fitted=is_fitted,
            prices=items["price"].where(items["price"] > 0).to_numpy(np.float64),
            sizes=np.array(facts["sizes"].tolist())[titles],
            services=_services(footprints),
            plain_kg=footprints["kg_expected"].where(is_plain).to_numpy(np.float64),
            words=_unit_vectors(words)[titles],
            made_for=_presence(facts["made_for"], columns)[0][titles],
            choices=_presence(facts["choices"])[0][titles],
            choice_kinds=_presence([[kind for kind, _ in choices] for choices in facts["choices"]])[0][titles],
            models=_presence(facts["models"])[0][titles],
            buyers=_buyers(catalog, log),
        )

    def stated(self, size: str) -> np.ndarray:
        """One field of `Sizes` for every item."""
        return self.sizes[:, Sizes._fields.index(size)]

    @property
    def contents(self) -> np.ndarray:
        """The kg or litres of one piece, or NaN."""
        return self.stated("contents")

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


def _presence(rows: Collection[Collection[Any]], columns: pd.Index | None = None) -> tuple[csr_array, pd.Index]:
    """A matrix with 1 for each entry of each row, and the entry of each column. By default those are all entries."""
    entries = pd.Index([entry for row in rows for entry in sorted(row)], object, tupleize_cols=False)
    columns = entries.unique() if columns is None else columns
    parts = np.ones(len(entries), np.float32), columns.get_indexer(entries), offsets_of(np.array(list(map(len, rows))))
    return csr_array(parts, (len(rows), len(columns))), columns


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
