"""What is believed about items' footprints, and the table that states it."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from greentilt.data.footprints import with_service_defaults
from greentilt.data.service import belies_reading
from greentilt.pcf.footprints import Texts, footprint_table
from greentilt.pcf.lifecycle import LifeCycle, life_cycle_columns
from greentilt.pcf.mixture import LogMixture

KG_RANGE = (1e-6, 1e12)
PREFIX = "belief."


class Belief(NamedTuple):
    """Each item's distribution of footprints, and the texts that explain it in the footprints table."""

    mixture: LogMixture
    product_type: Texts
    source: Texts
    evidence: Texts
    life_cycle: LifeCycle

    def to_frame(self) -> pd.DataFrame:
        """One row per item, so that a belief can travel to a worker in columns of the items' table."""
        arrays = vars(self.mixture).items()
        columns = {f"{name} {slot}": column for name, values in arrays for slot, column in enumerate(values.T)}
        columns |= dict(zip(self._fields[1:-1], self[1:-1], strict=True)) | self.life_cycle._asdict()
        return pd.DataFrame(columns).add_prefix(PREFIX)

    @classmethod
    def from_frame(cls, items: pd.DataFrame) -> Self:
        mixture = LogMixture(*(items.filter(like=f"{PREFIX}{name} ").to_numpy() for name in ("weight", "mean", "sd")))
        product_type, source, evidence = (items[PREFIX + name].reset_index(drop=True) for name in cls._fields[1:-1])
        life_cycle = LifeCycle._make(items[PREFIX + name].to_numpy() for name in LifeCycle._fields)
        return cls(mixture, product_type, source, evidence, life_cycle)


def has_belief(items: pd.DataFrame) -> bool:
    """Whether a table has the columns of `Belief.to_frame`."""
    return f"{PREFIX}source" in items


def belief_table(belief: Belief) -> pd.DataFrame:
    """The columns of `footprint_table`."""
    log_range = np.log(KG_RANGE)
    low, median, high = (np.exp(np.clip(belief.mixture.quantile(share), *log_range)) for share in (0.1, 0.5, 0.9))
    return footprint_table(
        median=median,
        low=low,
        high=high,
        expected=np.clip(belief.mixture.expected_kg(), *KG_RANGE),
        source=belief.source,
        evidence=belief.evidence,
        product_type=belief.product_type,
    )


def with_life_cycle(table: pd.DataFrame, belief: Belief) -> pd.DataFrame:
    """A table of final footprints, with the parts and the service of those that still fit the `belief`'s reading."""
    kg, expected = table["kg_co2e"].to_numpy(), table["kg_expected"].to_numpy()
    columns = life_cycle_columns(belief.life_cycle, kg, expected)
    columns.loc[is_misread(belief, kg) & (table["source"] == "learnt").to_numpy()] = np.nan
    return with_service_defaults(table.assign(**columns))


def is_misread(belief: Belief, kg: np.ndarray) -> np.ndarray:
    """Which items have no type, or one that cannot have the footprint `kg`."""
    read_kg, life_cycle = np.exp(belief.mixture.mean[:, 0]), belief.life_cycle
    # A measurement need not share the user's clean grid.
    most_kg = read_kg / np.minimum(life_cycle.factor, 1)
    return np.isnan(life_cycle.use_share) | belies_reading(kg, read_kg * (1 - life_cycle.use_share), most_kg)
