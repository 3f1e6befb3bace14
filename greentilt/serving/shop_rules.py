"""The business rules as a shop states them, by ids. They are checked against its catalog, and kept with the run."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from greentilt.data.catalog import Catalog
from greentilt.data.tables.products.margins import WITHOUT_UNIT
from greentilt.data.tables.questions import question
from greentilt.data.tables.table import Table
from greentilt.errors import InputError
from greentilt.rerank.rules.business_rules import BusinessRules, Caps
from greentilt.rerank.rules.greedy import EMPTY
from greentilt.rerank.rules.settings import RuleSettings
from greentilt.store.locations import Location
from greentilt.store.stage import Stage

ROUNDING = 1e-9  # a price less a cost can miss a floor that it meets on paper


@dataclass(frozen=True)
class ShopRules:
    """The settings, and the content of the tables that they name.

    Attributes:
        settings: Those under `rules`.
        allow_lists: Tables of `item_id`, and perhaps `in_stock`. An item must be on all.
        strengths: `user_id` and `strength`.
        todays_stock: The allow-list whose stock replaces all that the run knew.
    """

    settings: RuleSettings
    allow_lists: tuple[pd.DataFrame, ...] = ()
    strengths: pd.DataFrame | None = None
    todays_stock: pd.DataFrame | None = None

    @classmethod
    def of(cls, settings: RuleSettings, tables: Mapping[str, Table]) -> Self:
        """From tables by their role, among them those of `settings.tables`."""
        return cls.of_frames(settings, {role: tables[role].frame for role in settings.tables})

    @classmethod
    def of_frames(cls, settings: RuleSettings, frames: Mapping[str, pd.DataFrame]) -> Self:
        """From the rows of each of `settings.tables`."""
        return cls(settings, (frames["allowed"],) if "allowed" in frames else (), frames.get("strengths"))

    def among(self, allowed: pd.DataFrame) -> Self:
        """The same rules, with today's allow-list too."""
        stock = allowed if "in_stock" in allowed else self.todays_stock
        return replace(self, allow_lists=(*self.allow_lists, allowed), todays_stock=stock)

    def item_ids(self, ranked_ids: np.ndarray) -> np.ndarray:
        """The items that a list can hold: those that a scorer ranks, and then the other pinned ones."""
        pinned = pd.Index(list(self.settings.pins.values()), dtype="str")
        return np.append(ranked_ids, pinned[~pinned.isin(ranked_ids)]) if len(pinned) else ranked_ids

    def exclusions(self, items: pd.DataFrame, item_ids: np.ndarray) -> dict[str, np.ndarray]:
        """By cause, which of `item_ids` are never shown. Unknown stock or margin in `items` excludes nothing."""
        ids, settings, causes = pd.Index(item_ids, dtype="str"), self.settings, {}
        tables = (items, *self.allow_lists) if self.todays_stock is None else (self.todays_stock,)
        sold_out = [table["item_id"][~table["in_stock"]] for table in tables if "in_stock" in table]
        if settings.stock and sold_out:
            causes["out of stock"] = ids.isin(pd.concat(sold_out))
        if self.allow_lists:
            causes["not on the allow-list"] = np.any([~ids.isin(each["item_id"]) for each in self.allow_lists], axis=0)
        if settings.min_margin is not None:
            is_low = items["margin"] < settings.min_margin - ROUNDING
            causes["below rules.min_margin"] = ids.isin(items["item_id"][is_low])
        if settings.min_margin_share is not None:
            is_low = items["margin"] / items["price"] < settings.min_margin_share - ROUNDING
            causes["below rules.min_margin_share"] = ids.isin(items["item_id"][is_low])
        return causes

    def allowed(self, items: pd.DataFrame, item_ids: np.ndarray, is_batch: bool = False) -> np.ndarray | None:
        """For each of `item_ids`, whether it may be shown. None if all may.

        It is refused that none may, unless they are only those of a batch and the catalog has others that may.
        """
        causes = {cause: marked for cause, marked in self.exclusions(items, item_ids).items() if marked.any()}
        if not causes:
            return None
        allowed = ~np.any(list(causes.values()), axis=0)
        if is_batch and not allowed.any():
            self.allowed(items, items["item_id"].to_numpy(object))
        elif not allowed.any():
            remedy = "Loosen the rules."
            if np.all(causes.get("not on the allow-list", False)):
                remedy = "Both must spell their ids alike."
            raise InputError(
                f"No allowed item is among the run's, such as {item_ids[0]!r}: each is {' or '.join(causes)}. {remedy}"
            )
        return allowed

    def allowed_rows(self, scores: pd.DataFrame, items: pd.DataFrame) -> pd.DataFrame:
        """The rows of a table of scores whose `item_id` may be shown."""
        if not self.exclusions(items, np.empty(0, object)):  # spares a large table the pass below
            return scores
        numbers, item_ids = scores["item_id"].factorize()
        allowed = self.allowed(items, item_ids.to_numpy(object))
        return scores if allowed is None else scores[allowed[numbers]].reset_index(drop=True)

    def indexed(
        self, catalog: Catalog, item_ids: np.ndarray, user_ids: pd.Index, is_batch: bool = False
    ) -> BusinessRules:
        """The rules over these users and items, which must hold the pinned ones."""
        settings, allowed = self.settings, self.allowed(catalog.items, item_ids, is_batch)
        pins = caps = strengths = None
        if settings.pins:
            pinned = pd.Index(item_ids, dtype="str").get_indexer(pd.Index(list(settings.pins.values()), dtype="str"))
            pins = np.full(max(settings.pins), EMPTY)
            pins[np.array(list(settings.pins)) - 1] = np.where(allowed is None or allowed[pinned], pinned, EMPTY)
        if settings.caps:
            rows = catalog.rows(item_ids)
            numbered = [
                (_numbered(catalog.items, column, catalog.source)[rows], most) for column, most in settings.caps.items()
            ]
            caps = Caps.of(numbered, len(item_ids))
        if self.strengths is not None:
            strengths = self.strengths.set_index("user_id")["strength"].reindex(user_ids, fill_value=1.0).to_numpy()
        return BusinessRules(allowed, pins, caps, strengths)

    def checked(self, items: Table) -> Table:
        """The catalog, with counts of the items that the rules exclude. Rules that do not fit it are refused."""
        settings, frame, ids = self.settings, items.frame, items.frame["item_id"]
        for slot, item_id in settings.pins.items():
            if not (ids == item_id).any():
                raise InputError(f"rules.pins.{slot}: {items.source} has no item {item_id!r}. Check its spelling.")
        if settings.max_per_brand:  # categories may yet come from the estimator
            _numbered(frame, "brand", items.source)
        counts = {}
        if settings.min_margin is not None or settings.min_margin_share is not None:
            counts["without a margin, so under no floor"] = _margins(items, settings).isna().sum()
        allowed = self.allowed(frame, ids.to_numpy(object))
        for cause, marked in self.exclusions(frame, ids.to_numpy(object)).items():
            counts[f"{cause}, never recommended"] = marked.sum()
        if allowed is not None:
            counts["pinned but excluded, never recommended"] = ids[~allowed].isin(settings.pins.values()).sum()
        return replace(items, counts=items.counts | {cause: int(count) for cause, count in counts.items() if count})


@dataclass(frozen=True)
class KeepRuleTables(Stage[None]):
    """Keeps the tables that the rules name with the run, whatever becomes of their files."""

    label = "rules"

    frames: dict[str, pd.DataFrame]

    def build(self, folder: Location) -> None:
        for role, frame in self.frames.items():
            (folder / f"{role}.parquet").write_frame(frame)


def _numbered(items: pd.DataFrame, column: str, source: str) -> np.ndarray:
    """A number for each item's category or brand, or -1 for none. A last entry is for unlisted items."""
    if ((names := items[column].str.casefold()) == "").all():
        raise InputError(f"rules.max_per_{column} has nothing to cap. Give {source} a {column} column.")
    return np.append(names.where(names != "").factorize()[0], -1)


def _margins(items: Table, settings: RuleSettings) -> pd.Series:
    """The margins that a floor is compared with. A floor that could bind no item is refused."""
    if WITHOUT_UNIT in items.counts:
        text = f"{items.source}: is the margin money, a share of the price (0.3) or a percentage (30)?"
        raise question(f"{text} Write money, share or percent.", "units.items.margin", "money")
    margins, needed = items.frame.get("margin", items.frame["price"] * np.nan), "a margin in money"
    if settings.min_margin_share is not None:
        margins, needed = margins.where(items.frame["price"].notna()), "a price and a margin"
    if margins.isna().all():
        raise InputError(
            f"A margin floor is set, but no item of {items.source} has {needed}. Give it prices with a margin or a "
            "cost column, or name yours with read.columns.items."
        )
    return margins
