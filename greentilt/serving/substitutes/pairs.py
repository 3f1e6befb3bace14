"""The substitutes that like-for-like lists draw on, as a table of ids that is kept with the run."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from greentilt.data.catalog import Catalog
from greentilt.data.indicators import CARBON_ALONE
from greentilt.data.log import Log, Ragged
from greentilt.data.stored_log import load_log
from greentilt.store.locations import Location
from greentilt.store.stage import Artifact, Stage

PAIRS = "substitutes.parquet"
_WORD = r"(?:^|[^\pL\pN])\pL{2,}(?:$|[^\pL\pN])"  # a code such as SKU12 is none


def has_titles(catalog: Catalog) -> bool:
    """Without titles, a category is all that says which items are alike."""
    return bool(pc.any(pc.match_substring_regex(pa.array(catalog.items["title"]), _WORD)).as_py())


def substitute_pairs(catalog: Catalog, log: Log | None) -> pd.DataFrame:
    """`item_id` and `substitute_id`, each item's closest first.

    Only pairs within a category are kept. So the mix of a list stays fixed, and pack sizes are compared on one scale.
    """
    from greentilt.serving.substitutes.products import Products  # SciPy is slow to import
    from greentilt.serving.substitutes.relation import find_substitutes

    products = Products.of(catalog, log)
    found, ids = find_substitutes(products).of_item, catalog.items["item_id"].array
    found = found.where(products.categories[found.rows] == products.categories[found.items])
    return pd.DataFrame({"item_id": ids[found.rows], "substitute_id": ids[found.items]})


def with_substitute_ids(item_ids: np.ndarray, pairs: pd.DataFrame) -> np.ndarray:
    """These ids, and then those of all other substitutes."""
    others = pairs["substitute_id"].drop_duplicates()
    return np.append(item_ids, others[~others.isin(item_ids)])


def indexed_pairs(pairs: pd.DataFrame, item_ids: np.ndarray) -> Ragged:
    """Each of these items' substitutes among them."""
    index = pd.Index(item_ids, dtype="str")
    items, others = (index.get_indexer(pairs[column]) for column in ("item_id", "substitute_id"))
    known = np.flatnonzero((items >= 0) & (others >= 0))
    known = known[np.argsort(items[known], kind="stable")]
    return Ragged(np.searchsorted(items[known], np.arange(len(index) + 1)), others[known].astype(np.int32))


@dataclass(frozen=True)
class FindSubstitutes(Stage[None]):
    """Keeps the `substitute_pairs` of a catalog's two tables. A sweep of the user's scores has no `log`."""

    label = "substitutes"

    items: pd.DataFrame
    footprints: pd.DataFrame | None
    log: Artifact[object] | None

    @staticmethod
    def of(catalog: Catalog, log: Artifact[object] | None) -> FindSubstitutes:
        """A change of stock or of margins does not repeat it."""
        return FindSubstitutes(catalog.items[["item_id", "title", "category", "price"]], catalog.footprints, log)

    def build(self, folder: Location) -> None:
        catalog = Catalog("the catalog", self.items, self.footprints, CARBON_ALONE)
        (folder / PAIRS).write_frame(substitute_pairs(catalog, load_log(self.log.folder).log if self.log else None))
