"""Whatever could overturn a saving, beside a missed budget."""

from collections.abc import Iterator

from greentilt.data.footprints import format_kg
from greentilt.data.indicators import KG
from greentilt.report import clipping
from greentilt.report.terms import counted, directions, share, signed
from greentilt.store.summary import CategoryMix, DominantItem, Findings

LARGE_MIX, SMALL_MIX = 1 / 3, 0.01  # as a part of the change, and as a change itself


def overturning(run: Findings) -> list[str]:
    """A sentence or two for each risk that the decision runs."""
    return list(_risks(run)) if run.decision.setting is not None else []


def _risks(run: Findings) -> Iterator[str]:
    titles = clipping.titles((each.title or each.item_id for each in run.dominant), 60)
    has_others = len(directions(run)) > 1
    yield from (_of_item(each, titles[each.title or each.item_id], has_others) for each in run.dominant)
    if not run.decision.setting:
        return
    mix = run.mix
    if mix and run.objective == KG and mix.mix <= -SMALL_MIX and _part(mix) >= LARGE_MIX:
        yield _of_mix(mix)
    unpriced = "There are no prices to go by, so the effect on revenue is not known."
    if run.money is None and run.guard == "kind":
        yield (
            f"{unpriced} To make up for that, each slot of a list keeps its kind of product. With prices, the rule "
            "could look further for a saving."
        )
    elif run.money is None and run.guard == "none":
        yield f"{unpriced} With no kinds of product to keep either, all items were taken as substitutes."
    elif run.money is None and run.counted_on == "purchases":
        yield f"{unpriced} The greener goods are often the cheaper ones."
    elif run.guard == "none":
        yield "Neither revenue nor the kinds of product were guarded: all items were taken as substitutes."


def _of_item(item: DominantItem, title: str, has_others: bool) -> str:
    """Where the run has other measures than carbon, the change says which one it is."""
    name = f"“{title}” ({clipping.title(item.item_id, 40)})" if item.title else f"item {title}"
    origin = "an estimated" if item.is_estimate else "your figure of"
    what = "bought" if item.counted_on == "purchases" else "shown"
    kg = format_kg(item.kg_expected)
    taught = f"with {counted(item.followers, 'estimate', 'estimates')} learnt from it, " if item.followers else ""
    text = f"Check {name}. At {origin} {kg}, {taught}it reaches {share(item.share)} of the carbon {what}."
    cases = [] if item.without is None else [f"{signed(item.without)} without it"]
    if item.at_typical is not None and signed(item.at_typical) != signed(item.change):
        cases.append(f"{signed(item.at_typical)} if it had a typical {format_kg(item.typical_kg)}")
    measure = "carbon per purchase" if item.counted_on == "purchases" else "carbon shown"
    change = f"The change of {signed(item.change)}" + (f" in {measure}" if has_others else "")
    return f"{text} {change} would be {', and '.join(cases)}." if cases else text


def _part(mix: CategoryMix) -> float:
    """The mix's part of the saving, or 0 where nothing is saved."""
    change = mix.mix + mix.within
    return mix.mix / change if change < 0 else 0


def _of_mix(mix: CategoryMix) -> str:
    among, part = "bought" if mix.counted_on == "purchases" else "shown", _part(mix)
    text = (
        f"{'All' if part > 0.99 else f'{part:.0%}'} of the saving comes from a changed mix of categories, and is lost "
        "if shoppers buy the heavier goods anyway."
    )
    moved = [
        f"“{clipping.category(each.category, 40)}” {verb} from {each.before:.1%} to {each.after:.1%}"
        for each, verb in ((mix.falls, "falls"), (mix.rises, "rises"))
        if each
    ]
    return f"{text} Among what is {among}, {', and '.join(moved)}." if moved else text
