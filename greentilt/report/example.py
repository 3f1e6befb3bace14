"""One user's lists, ready for the slider's script. It sets every string as text."""

from statistics import fmean
from typing import Any

from greentilt.data.indicators import COMBINED_SCORE, KG
from greentilt.report import terms
from greentilt.store.summary import Summary

MOST_MEASURES = 3


def slider(run: Summary) -> dict[str, Any] | None:
    """None where there is only the untouched list to show."""
    example, decision, objective = run["example"], run["decision"], run["objective"]
    if not example or len(example["steps"]) < 2 or not example["steps"][0]["list"]:
        return None
    items, steps = example["items"], example["steps"]
    measures = list(run["indicators"])[:MOST_MEASURES] if objective == COMBINED_SCORE else [objective]
    heaviest = max(item[objective] for item in items) or 1
    costs = [fmean(items[at][objective] for at in step["list"]) for step in steps]

    def values(listed: list[dict[str, Any]], between: str) -> str:
        means = {name: terms.amount(fmean(item[name] for item in listed), name) for name in measures}
        return between.join(mean if name == KG else f"{terms.clipped(name, 14)} {mean}" for name, mean in means.items())

    return {
        "items": [
            {
                "title": terms.clipped(item["title"] or item["item_id"], 90),
                "category": terms.clipped(item["category"], 40),
                "value": values([item], "\n"),
                "bar": round(item[objective] / heaviest, 3),
                "held_out": item["held_out"],
            }
            for item in items
        ],
        "steps": [
            {
                "setting": terms.METHODS[decision["method"]].at.format(terms.exact(step["setting"])),
                "list": step["list"],
                "mean": f"Mean: {values([items[at] for at in step['list']], ', ')}",
                "change": f"{COMBINED_SCORE} " * (objective == COMBINED_SCORE)
                + terms.signed(cost / costs[0] - 1 if costs[0] else None),
            }
            for step, cost in zip(steps, costs, strict=True)
        ],
        "chosen": [step["setting"] for step in steps].index(decision["setting"]),
    }
