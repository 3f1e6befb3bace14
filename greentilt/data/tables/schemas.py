"""The tables users bring, and the names their columns go by.

Of a column's aliases, an earlier one wins. For example, Amazon's reviews join its metadata on parent_asin, not asin.
"""

from greentilt.data.as_written import AS_WRITTEN
from greentilt.data.footprints import SERVICE_COLUMNS
from greentilt.data.intervals import ASSUMED_SHARING
from greentilt.data.tables.schema import ITEM_ID, USER_AND_ITEM, USER_ID, Schema
from greentilt.data.tables.score_schemas import CANDIDATES, HELDOUT

KG_CO2E = (
    "kg_co2e", "kg_co2eq", "kg_co2", "co2e_kg", "co2_kg", "co2e", "co2", "pcf", "pcf_kg", "pcf_kg_co2e",
    "carbon_footprint", "carbon_footprint_kg", "carbon_footprint_kg_co2e", "footprint", "footprint_kg",
    "footprint_kg_co2e", "Product's carbon footprint (PCF, kg CO2e)",
)  # fmt: skip
TIMESTAMP = (
    "timestamp", "unix_review_time", "datetime", "date", "ts", "event_time", "event_date",
    "created_at", "order_date", "purchase_date", "time",
)  # fmt: skip
RATING = "rating", "ratings", "overall", "stars"
PRODUCT = {
    "title": ("title", "product_title", "product_name", "item_name", "name", "Product name (and functional unit)"),
    "category": ("category", "categories", "product_category", "main_category", "Company's sector", "sector"),
    "brand": ("brand", "store", "manufacturer", "company"),
    "detail": ("detail", "product_detail"),
    "price": ("price", "price_usd", "unit_price"),
    "weight_kg": ("weight_kg", "mass_kg"),
    "kg_co2e": KG_CO2E,
}
INTERVAL_COLUMNS = "kg_low", "kg_high", "kg_expected"
ORIGIN_COLUMNS = "source", "evidence", "product_type"
ESTIMATE = {
    name: (name,) for name in (*INTERVAL_COLUMNS, *ORIGIN_COLUMNS, *ASSUMED_SHARING, *SERVICE_COLUMNS, AS_WRITTEN)
}
# These have no aliases. `columns` finds them by the vocabulary and by their values, or the user names them.
MEASURES = "weight_unit", "size", "footprint_unit", "currency"
ORDER_LINE = (
    "device_id", "order_id", "quantity", "returned_quantity", "cancelled_quantity", "line_total",
    "event", "purchase", "status", "cancelled", "part_of",
)  # fmt: skip
DESCRIPTION = "title", "category", "brand", "detail", "weight_kg", "weight_unit", "size", "kg_co2e", "footprint_unit"
STOCK: dict[str, tuple[str, ...]] = dict.fromkeys(("stock", "stock_tracked", "backorders"), ())
WORDS = "item_id", "title", "price", "category"
INTERACTIONS = Schema(
    "interactions",
    tuple(USER_AND_ITEM),
    USER_AND_ITEM
    | {"timestamp": TIMESTAMP, "clock": ("time",), "rating": RATING}
    | dict.fromkeys((*ORDER_LINE, *PRODUCT, *MEASURES), ()),
    words=(*WORDS, "user_id", "order_id", "timestamp", "quantity"),
)
ITEMS = Schema(
    "items",
    ("item_id",),
    {"item_id": (*ITEM_ID, "id")}
    | PRODUCT
    | ESTIMATE
    | STOCK
    | dict.fromkeys((*MEASURES, "family", "parent", "margin", "cost"), ()),
    words=(*WORDS, "weight_kg", "kg_co2e"),
)
REFERENCE = Schema("reference", ("title", "kg_co2e"), PRODUCT | dict.fromkeys(MEASURES, ()), words=ITEMS.words)
CORRECTIONS = Schema(
    "corrections",
    (),
    {
        name: ITEMS.aliases[name]
        for name in ("item_id", "category", "weight_kg", "kg_co2e", "weight_unit", "footprint_unit")
    }
    | ESTIMATE
    | {"product_type": ("product_type", "type")},
)
USERS = Schema("users", ("user_id",), {"user_id": (*USER_ID, "id")})
ALLOWED = Schema("allowed", ("item_id",), {"item_id": (*ITEM_ID, "id")} | STOCK)
STRENGTHS = Schema(
    "strengths", ("user_id", "strength"), USERS.aliases | {"strength": ("strength", "strength_factor", "factor")}
)
SCHEMAS: dict[str, Schema] = {
    schema.name: schema for schema in (INTERACTIONS, ITEMS, REFERENCE, CANDIDATES, HELDOUT, USERS, ALLOWED, STRENGTHS)
}
