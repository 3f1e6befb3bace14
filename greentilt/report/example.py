"""Shoppers' lists and the items that move, as the page shows them."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

from greentilt.data.indicators import COMBINED_SCORE, KG
from greentilt.report import clipping, terms
from greentilt.store.summary import ExposedItem, ListedItem, RunSummary

MOST_MEASURES = 3
TITLE, CATEGORY = 90, 44  # characters
ESTIMATE = "≈ "


class Line(NamedTuple):
    """An item in a list. `mark` says if it is in only one of the two lists, and `bar` is its cost from 0 to 1."""

    title: str
    category: str
    value: str
    bar: float
    mark: str = ""
    held_out: bool = False


class ShopperView(NamedTuple):
    """A shopper's history and two lists, under a caption."""

    caption: str
    history: list[str]
    before: list[Line]
    after: list[Line]


def slider(run: RunSummary) -> dict[str, Any] | None:
    """The values that example.js reads, or None where there is only the baseline's list to show."""
    if not run.example or len(run.example.steps) < 2 or not all(step.list for step in run.example.steps):
        return None
    items, steps, stops = run.example.items, run.example.steps, []
    lines = zip(_lines(run, items), items, strict=True)
    for step in steps:
        setting = terms.clipped(terms.Names(run).setting(run.decision.method, step.setting))
        before, after = ([items[at] for at in each.list] for each in (steps[0], step))
        stop = {"setting": setting, "list": step.list, "mean": f"Mean: {_means(run, after, ', ')}"}
        stops.append(stop | {"change": _change(run, before, after)})
    chosen = next((at for at, step in enumerate(steps) if step.setting == run.decision.setting), 0)
    rows = [line._replace(held_out=item.held_out)._asdict() for line, item in lines]
    return {"items": rows, "steps": stops, "chosen": chosen}


def shoppers(run: RunSummary) -> list[ShopperView]:
    """The summary's shoppers. There are none where the lists stay as they are."""
    if not (run.shoppers and run.decision.setting):
        return []
    items, lines, views = run.shoppers.items, _lines(run, run.shoppers.items), []
    for shopper in (each for each in run.shoppers.sample if each.before and each.after):
        before, after = (
            [lines[at]._replace(mark="" if at in other else mark, held_out=at in shopper.chosen) for at in own]
            for own, other, mark in ((shopper.before, shopper.after, "dropped"), (shopper.after, shopper.before, "new"))
        )
        old, new = [items[at] for at in shopper.before], [items[at] for at in shopper.after]
        replaced = terms.counted(sum(bool(line.mark) for line in after), "new item", "new items")
        means = f"from {_means(run, old, ', ')} to {_means(run, new, ', ')}"
        caption = f"{replaced}, and the mean goes {means} ({_change(run, old, new)})"
        views.append(ShopperView(caption, [lines[at].title for at in shopper.history], before, after))
    return views


def exposure(run: RunSummary) -> dict[str, list[tuple[Line, ExposedItem]]]:
    """The items that gain and that lose most exposure, by heading. A side without any is left out."""
    if not run.exposure:
        return {}
    gains, losses = run.exposure.gains, run.exposure.losses
    rows = list(zip(_lines(run, [*gains, *losses]), [*gains, *losses], strict=True))
    sides = {"Gain most": rows[: len(gains)], "Lose most": rows[len(gains) :]}
    return {heading: side for heading, side in sides.items() if side}


def _lines(run: RunSummary, items: Sequence[ListedItem]) -> list[Line]:
    titles = clipping.titles((item.title or item.item_id for item in items), TITLE)
    heaviest = max((item.level(run.objective) or 0 for item in items), default=0) or 1
    return [
        Line(
            titles[item.title or item.item_id],
            clipping.category(item.category, CATEGORY),
            _means(run, [item], "\n"),
            round((item.level(run.objective) or 0) / heaviest, 3),
        )
        for item in items
    ]


def _means(run: RunSummary, items: Sequence[ListedItem], between: str) -> str:
    """Each measure's mean. An older summary does not say which items are estimates, so any may be."""
    measures = list(run.indicators)[:MOST_MEASURES] if run.objective == COMBINED_SCORE else [run.objective]
    is_estimate = any(run.estimated_share if item.is_estimate is None else item.is_estimate for item in items)
    texts = {name: terms.amount(fmean(item.level(name) or 0 for item in items), name) for name in measures}
    mark = ESTIMATE if is_estimate else ""
    return between.join(
        mark + text if name == KG else f"{terms.clipped(name, 14)} {text}" for name, text in texts.items()
    )


def _change(run: RunSummary, before: Sequence[ListedItem], after: Sequence[ListedItem]) -> str:
    old, new = (fmean(item.level(run.objective) or 0 for item in each) for each in (before, after))
    change = terms.signed(new / old - 1 if old else None)
    return f"{COMBINED_SCORE} {change}" if run.objective == COMBINED_SCORE else change
