"""Makes the greener version win: making and use apart, and footprints for the same service.

It does not depend on how types were matched. `read_life_cycle` gives a factor on each footprint, to be applied before
measured products correct it. `life_cycle_columns` then restates the corrected footprints.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from greentilt.pcf.condition_words import Texts, as_arrow
from greentilt.pcf.conditions import read_claims
from greentilt.pcf.footprints import Floats
from greentilt.pcf.library.load import load_library
from greentilt.pcf.rivals import lamp_ratios
from greentilt.pcf.settings import LIBRARY_GRID_KG_PER_KWH, EstimateSettings

BY_CONTENTS, BY_PIECE = "1 kg", "one piece"


class LifeCycle(NamedTuple):
    """One value per item in each field. Where an item has no type, its numbers but `factor` are NaN."""

    factor: Floats  # on the footprint
    note: np.ndarray  # to append to the evidence: "", or parts that each begin with "; "
    use_share: Floats  # of the footprint, after the factor
    service: np.ndarray  # the unit in which substitutes are compared, or ""
    services: Floats  # how many of that unit the item gives in its life
    upkeep_kg: Floats  # for washing and supplies, per unit of service; it is no part of `kg_co2e`
    same_amount: Floats  # the units of service that its rivals are all restated for, or NaN without rivals


def read_life_cycle(
    titles: Texts, categories: Texts, rows: np.ndarray, units: Floats, mass_kg: Floats, settings: EstimateSettings
) -> LifeCycle:
    """What the items' words and types say about their life cycles.

    Args:
        titles: As the shop wrote them, with their condition words.
        categories: The same.
        rows: The row of each item's likeliest type in `load_library(settings).types`, or -1.
        units: How many of the type's typical units each holds. Its footprint is taken to grow in proportion, so it
            should be the factor by which the pack count and the contents have scaled that footprint.
        mass_kg: Each item's estimated mass. For goods sold by contents, it is that of the contents.
        settings: Give the library and the grid.
    """
    library, titles, rows = load_library(settings), as_arrow(titles), np.asarray(rows)
    types, rivals = library.types, library.rivals

    def of_items(column: pd.Series, untyped: float | str = np.nan) -> np.ndarray:
        return np.append(column.to_numpy(), [untyped])[rows]  # so row -1 finds `untyped`

    claims = read_claims(titles, as_arrow(categories), rows, library)
    watts, life = of_items(rivals["watts"]), of_items(rivals["life"])
    lamps = np.flatnonzero(np.isfinite(watts))
    power, lifetime = np.full((2, len(rows)), np.nan)
    power[lamps], lifetime[lamps] = lamp_ratios(titles.take(lamps), watts[lamps], life[lamps])
    efficiency = np.where(np.isnan(power), claims.use_factor, power)
    lifetime = np.nan_to_num(lifetime, nan=1)

    grid = settings.grid_kg_per_kwh
    typical_use_share = of_items(types["use_kg_co2e"] / types["kg_co2e"], 0)
    electric_share = np.where(typical_use_share > 0, 1 - of_items(types["fuel_share"]), 0)
    grid_factor = 1 + electric_share * (grid / LIBRARY_GRID_KG_PER_KWH - 1)
    use = typical_use_share * efficiency * lifetime * grid_factor
    factor = (1 - typical_use_share) * claims.making_factor + use
    note = _note(claims.making_factor, "making", claims.making_cause)
    note += _note(efficiency, "use", np.where(np.isnan(power), claims.use_cause, "the stated watts"))
    note += _note(lifetime, "use", "the stated hours")
    note += _note(grid_factor, "use", f"a grid of {grid:g} kg per kWh")

    has_rivals, is_by_contents = rivals["life"].notna(), (types["size_kind"] == "content") | types["is_bulk"]
    service = rivals["service"].where(has_rivals, np.where(is_by_contents, BY_CONTENTS, BY_PIECE))
    services = np.asarray(units) * of_items(types["pieces"] * rivals["life"].fillna(1)) * lifetime
    services = np.where(of_items(is_by_contents & ~has_rivals, False), mass_kg, services)
    return LifeCycle(
        factor=factor,
        note=note,
        use_share=np.where(rows >= 0, use / factor, np.nan),
        service=of_items(service, ""),
        services=np.where(services > 0, services, np.nan),
        upkeep_kg=of_items(rivals["washing_kwh"].fillna(0) * grid + rivals["supplies_kg_co2e"].fillna(0)),
        same_amount=of_items(rivals["amount"]),
    )


def life_cycle_columns(life_cycle: LifeCycle, kg_co2e: Floats, kg_expected: Floats) -> pd.DataFrame:
    """The `SERVICE_COLUMNS` of a footprints table, for the final footprints."""
    kg_co2e, kg_expected = np.asarray(kg_co2e), np.asarray(kg_expected)
    kg_use = kg_co2e * life_cycle.use_share
    kg_per_service = kg_expected / life_cycle.services + life_cycle.upkeep_kg
    restated = kg_per_service * life_cycle.same_amount
    return pd.DataFrame(
        {
            "kg_making": kg_co2e - kg_use,
            "kg_use": kg_use,
            "kg_same_service": np.where(np.isnan(restated), kg_expected, restated),
            "service": pd.array(life_cycle.service, dtype="str"),
            "kg_per_service": kg_per_service,
            "kg_upkeep": life_cycle.upkeep_kg,
        }
    )


def _note(factor: Floats, part: str, cause: np.ndarray | str) -> np.ndarray:
    """For each factor other than 1, a text such as "; making x0.3 for refurbished (model-labelled)"."""
    notes, changed = np.full(len(factor), "", object), np.flatnonzero(factor != 1)
    causes = cause if isinstance(cause, str) else pa.array(cause[changed], pa.string())
    figures = pa.array(factor[changed].round(2)).cast(pa.string())
    notes[changed] = pc.binary_join_element_wise(f"; {part} x", figures, " for ", causes, "")
    return notes
