"""One user's lists, ready for the slider's script. It sets every string as text."""

from statistics import fmean
from typing import Any

from greentilt.data.indicators import COMBINED_SCORE, KG
from greentilt.report import terms
from greentilt.store.summary import ExampleItem, RunSummary

MOST_MEASURES = 3


def slider(run: RunSummary) -> dict[str, Any] | None:
    """The values that example.js reads, or None where there is only the baseline's list to show."""
    if not run.example or len(run.example.steps) < 2 or not all(step.list for step in run.example.steps):
        return None
    items, steps, is_combined = run.example.items, run.example.steps, run.objective == COMBINED_SCORE
    measures = list(run.indicators)[:MOST_MEASURES] if is_combined else [run.objective]
    costs = [item.level(run.objective) or 0 for item in items]
    heaviest, baseline_cost = max(costs) or 1, fmean(costs[at] for at in steps[0].list)

    def means(listed: list[ExampleItem], between: str) -> str:
        texts = {name: terms.amount(fmean(item.level(name) or 0 for item in listed), name) for name in measures}
        return between.join(text if name == KG else f"{terms.clipped(name, 14)} {text}" for name, text in texts.items())

    rows, stops = [], []
    for item, cost in zip(items, costs, strict=True):
        words = {"title": terms.clipped(item.title or item.item_id, 90), "category": terms.clipped(item.category, 40)}
        rows.append(words | {"value": means([item], "\n"), "bar": round(cost / heaviest, 3), "held_out": item.held_out})
    for step in steps:
        setting = terms.clipped(terms.Names(run).setting(run.decision.method, step.setting))
        change = terms.signed(fmean(costs[at] for at in step.list) / baseline_cost - 1 if baseline_cost else None)
        stop = {"setting": setting, "list": step.list, "mean": f"Mean: {means([items[at] for at in step.list], ', ')}"}
        stops.append(stop | {"change": f"{COMBINED_SCORE} {change}" if is_combined else change})
    chosen = next((at for at, step in enumerate(steps) if step.setting == run.decision.setting), 0)
    return {"items": rows, "steps": stops, "chosen": chosen}
