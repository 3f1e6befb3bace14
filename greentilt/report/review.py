"""The review list as a CSV file. Filled in, it is a table of corrections."""

from collections.abc import Sequence

import pandas as pd

from greentilt.data.footprints import OWN, format_kg
from greentilt.data.tables.products.corrections import REVIEW_CONTEXT, REVIEW_HEADERS
from greentilt.data.tables.write import FORMULA_IN_ID, FORMULA_IN_TEXT
from greentilt.store.summary import Correction, HeavyItem, RunSummary

MOST_SHOWN = 25


def as_csv(items: Sequence[HeavyItem], corrections: Sequence[Correction], decimal: str | None) -> bytes:
    """A row for each item to check, and then for each other correction. Only earlier corrections are filled in.

    `decimal` is the run's `read.decimal`, under which the list will be read back.
    """
    listed = pd.DataFrame(map(_row, items), columns=["item_id", "title", *REVIEW_CONTEXT], dtype="str")
    earlier = pd.DataFrame([each.to_json() for each in corrections], columns=list(Correction.model_fields))
    earlier = earlier.astype(dict.fromkeys(("item_id", "category", "product_type"), "str"))
    earlier = earlier.groupby(["item_id", "category"], dropna=False, sort=False, as_index=False).first()
    others = earlier[~earlier["item_id"].isin(listed["item_id"])].assign(reason="corrected earlier")
    table = pd.concat([listed.merge(earlier, "left", "item_id"), others])
    table = table[REVIEW_HEADERS].astype({"mass_kg": "float64", "kg_co2e": "float64"})
    for name in ("item_id", "title", "reason", "category"):
        formula = FORMULA_IN_ID if name in ("item_id", "category") else FORMULA_IN_TEXT
        table[name] = table[name].astype("str").str.replace(formula, r"'\1", regex=True)
    text = table.to_csv(index=False, lineterminator="\r\n", decimal=decimal or ".")
    return text.encode("utf-8-sig")  # the mark tells Excel the encoding


def download(run: RunSummary) -> dict[str, str] | None:
    """The name and the text of the file that the page offers. Without the run's corrections, it would drop them."""
    if not run.review or (run.review.corrections is None and run.review.file):
        return None
    decimal = str(run.config.section("read").get("decimal") or "")
    content = as_csv(run.review.items[:MOST_SHOWN], run.review.corrections or [], decimal)
    return {"name": "review.csv", "text": content.decode()}


def effect(item: HeavyItem) -> str:
    """What the item takes from the carbon of all items, or adds to it."""
    change = item.share_after - item.share_before
    return f"{'saves' if change <= 0 else 'adds'} {abs(change):.1%}"


def _row(item: HeavyItem) -> tuple[str, ...]:
    counted = f"your figure of {format_kg(item.kg_expected)}"
    if item.source != OWN:
        counted = f"an estimated {format_kg(item.kg_expected)} ({format_kg(item.kg_low)} to {format_kg(item.kg_high)})"
    return item.item_id, item.title, counted, effect(item), item.evidence
