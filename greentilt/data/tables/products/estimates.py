"""Reads back a table of footprints that `estimate` or a run wrote. Each edit in it is honoured or refused."""

import numpy as np
import pandas as pd

from greentilt.data.as_written import AS_WRITTEN, differ, edited_numbers, written_values
from greentilt.data.footprints import KG_COLUMNS, NUMBERS, OWN, OWN_EVIDENCE, PARTS, SERVICE_NUMBERS, STAND_INS
from greentilt.data.intervals import ASSUMED_SHARING
from greentilt.data.service import service_factor, was_misread
from greentilt.data.tables.cells import Cells
from greentilt.data.tables.products.measures import parse_kg
from greentilt.data.tables.schemas import ORIGIN_COLUMNS
from greentilt.data.tables.values import parse_numbers, parse_text

EDITED = "edited footprint, used"
UNVERIFIABLE = f"estimate without {AS_WRITTEN}, whose edits are seen only outside its interval or with the source own"
FLOAT32 = 1e-6  # the relative precision of `AS_WRITTEN`


def parse_estimates(cells: Cells, kg_co2e: pd.Series) -> pd.DataFrame:
    """The columns of a footprints table but the id and the title, with every row made whole again after its edits."""
    table, written, edited = parse_with_edits(cells, kg_co2e)
    is_edited = edited.any(axis=1)
    is_own = table["source"].str.lower().isin([OWN, "measured", ""])
    mean_alone = edited["kg_expected"] & (table["kg_co2e"].isna() | (is_own & ~edited["kg_co2e"]))
    kg = table["kg_co2e"] = table["kg_co2e"].mask(mean_alone & (table["kg_expected"] > 0), table["kg_expected"])
    # A new kg_co2e is a measurement, unless a new interval or another mean comes with it.
    beside = edited[KG_COLUMNS[1:]] & table[KG_COLUMNS[1:]].notna() & differ(table[KG_COLUMNS[1:]], kg.to_frame())
    is_whole = kg.between(table["kg_low"], table["kg_high"]) & (table["kg_expected"] > 0)
    is_estimate = ~is_own & is_whole & (~edited["kg_co2e"] | beside.any(axis=1))
    for column, is_lost in beside.items():
        remedy = "An own figure is exact, and an estimate lies inside its interval. Edit kg_co2e alone, or undo this."
        cells.refuse_any(str(column), is_lost & ~is_estimate, remedy)
    _refuse_what_needs_more(cells, table, edited, is_measured=kg.notna() & ~is_estimate)
    is_claimed = is_own & (table["kg_low"] < table["kg_high"]) & ("source" in cells.frame)
    cells.count(EDITED, is_edited | is_claimed)
    cells.count(UNVERIFIABLE, is_estimate & written["product_type"].isna())

    _follow_edits(table, written, edited, is_estimate)
    _drop_old_types_figures(table, written, edited)
    if "kg_same_service" not in cells.frame:  # a file without services is ranked per unit sold
        table["kg_same_service"] = table["kg_expected"]
    was_own = (table["source"] == OWN) & (table["evidence"] != "") & (table["type_share"] == 0)
    table["evidence"] = table["evidence"].where(is_estimate | was_own, OWN_EVIDENCE)
    table.loc[is_edited, "evidence"] = "edited in the footprints file"
    table.loc[is_edited & table["source"].isin(STAND_INS), "source"] = "edited"
    table[list(ASSUMED_SHARING)] = table[list(ASSUMED_SHARING)].where(is_estimate, 0.0, axis=0)
    return table.assign(source=table["source"].where(is_estimate, OWN))


def parse_with_edits(cells: Cells, kg_co2e: pd.Series) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The table without a spreadsheet's rounding, its numbers and types as written, and which of those were edited.

    A row without `AS_WRITTEN` counts as unedited, and its written type is NaN. An exact figure in such a row still
    shows an edit, because it was written as four equal numbers.
    """
    table = pd.DataFrame({"kg_co2e": kg_co2e} | {name: parse_kg(cells, name) for name in NUMBERS[1:]})
    for column in (*ORIGIN_COLUMNS, "service"):
        table[column] = parse_text(cells, column)
    for column, assumed in ASSUMED_SHARING.items():
        table[column] = parse_numbers(cells, column).fillna(assumed)
        remedy = "It is a share from 0 to 1. Correct it, or leave it empty."
        cells.refuse_any(column, ~table[column].between(0, 1), remedy)
    written = written_values(parse_text(cells, AS_WRITTEN))
    is_plain = written["product_type"].isna()
    written[NUMBERS] = written[NUMBERS].mask(is_plain, table[NUMBERS], axis=0)
    is_exact = is_plain & (table["source"] == OWN) & (table["kg_low"] == table["kg_high"])
    written[KG_COLUMNS] = written[KG_COLUMNS].mask(is_exact, table["kg_low"], axis=0)

    present = [name for name in NUMBERS if name in cells.frame]
    edited = edited_numbers(table[present], written)
    table[present] = table[present].mask(~edited & differ(table[present], written[present], FLOAT32), written[present])
    is_retyped = ~is_plain & (table["product_type"] != written["product_type"]) & ("product_type" in cells.frame)
    return table, written, edited.reindex(columns=NUMBERS, fill_value=False).assign(product_type=is_retyped)


def _refuse_what_needs_more(cells: Cells, table: pd.DataFrame, edited: pd.DataFrame, is_measured: pd.Series) -> None:
    remedy = (
        "That is an edit, and another type needs another estimate. Run `greentilt estimate` or `run` on your own "
        "items, with this file as --corrections."
    )
    cells.refuse_any("product_type", edited["product_type"] & ~is_measured, remedy)
    is_off = table[PARTS].notna().all(axis=1) & differ(table[PARTS].sum(axis=1), table["kg_co2e"], 0.01)
    for column in PARTS:
        cells.refuse_any(column, edited[column] & is_off, "Making and use add up to kg_co2e. Edit that too.")


def _follow_edits(table: pd.DataFrame, written: pd.DataFrame, edited: pd.DataFrame, is_estimate: pd.Series) -> None:
    """Scale each figure that was left alone as the one that it derives from has changed."""

    def follow(column: str, leader: str) -> None:
        scaled = table[column] * (table[leader] / written[leader]).replace(np.inf, np.nan)
        scaled = scaled.mask(table[column].notna() & (written[column] == written[leader]), table[leader])
        has_moved = differ(table[leader], written[leader]) & written[leader].notna()
        table[column] = table[column].mask(has_moved & ~edited[column], scaled)

    follow("kg_expected", "kg_co2e")
    table[KG_COLUMNS] = table[KG_COLUMNS].where(is_estimate, table["kg_co2e"], axis=0)
    edited = edited.assign(**dict.fromkeys(PARTS, edited[PARTS].any(axis=1)))  # then the two add up already
    for column in PARTS:
        follow(column, "kg_co2e")
    follow("kg_same_service", "kg_expected")
    factor = service_factor(written, table["kg_expected"] / written["kg_expected"], table["kg_upkeep"])
    has_upkeep = (table["kg_upkeep"] > 0) | edited["kg_upkeep"]
    is_due = has_upkeep & ~edited["kg_same_service"] & differ(factor, 1)
    table["kg_same_service"] = table["kg_same_service"].mask(is_due, written["kg_same_service"] * factor)
    follow("kg_per_service", "kg_same_service")
    restated = written["kg_same_service"] * table["kg_per_service"] / written["kg_per_service"]
    is_due = edited["kg_per_service"] & ~edited["kg_same_service"] & np.isfinite(restated)
    table["kg_same_service"] = table["kg_same_service"].mask(is_due, restated)


def _drop_old_types_figures(table: pd.DataFrame, written: pd.DataFrame, edited: pd.DataFrame) -> None:
    """Parts and services belong to a type. An estimator finds them anew for a row that has none."""
    is_misread = was_misread(written.assign(source=table["source"]), table["kg_co2e"].where(edited["kg_co2e"]))
    is_stale = (edited["product_type"] | is_misread) & ~edited[SERVICE_NUMBERS].any(axis=1)
    table.loc[is_stale & ~edited["product_type"], "product_type"] = ""
    table.loc[is_stale, SERVICE_NUMBERS], table.loc[is_stale, "service"] = np.nan, ""
    table.loc[is_stale & (table["product_type"] == ""), "kg_same_service"] = table["kg_expected"]
