"""The purchase rule against its formula, and what it settles on validation in shops with planted answers."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from greentilt.data.candidates import Candidates, Heldout
from greentilt.data.indicators import Impacts
from greentilt.data.log import Ragged
from greentilt.errors import InputError
from greentilt.evaluation.choice import ChoiceSettings, choose
from greentilt.evaluation.frontier import all_points
from greentilt.rerank.chances import ChanceModel, fit_chances
from greentilt.rerank.methods.purchase import PurchaseRule
from greentilt.rerank.pilot import Pilot
from greentilt.rerank.weight_search import CAUTION, Weights, best_weights

ITEMS, POOL, CHOICE = 400, 40, ChoiceSettings()
RANDOM = np.random.default_rng(0)
PRICES = RANDOM.lognormal(0, 0.6, ITEMS)
SHOP = Impacts.of(pd.DataFrame({"kg_co2e": PRICES * RANDOM.lognormal(0, 0.6, ITEMS)}))
PRICED = replace(SHOP, revenue=PRICES)


def shoppers(seed, count=3000, appeal=1.0):
    """The scores are the true chances, unless the items have an `appeal` that the scores do not know of."""
    random = np.random.default_rng(seed)
    items = random.random((count, ITEMS)).argsort(axis=1)[:, :POOL].astype(np.int32)
    chances = -np.sort(-random.lognormal(-4, 1.2, (count, POOL))).clip(max=0.9)
    pools = Ragged(np.arange(count + 1) * POOL, items.ravel())
    is_bought = random.random(count * POOL) < chances.ravel() * np.broadcast_to(appeal, ITEMS)[pools.items]
    return Heldout(np.arange(count), Candidates(pools, chances.ravel()), pools.where(is_bought)).with_hits()


def decided(impacts, rule=None, choice=CHOICE):
    """The rule that validation settles on, and its point on other shoppers."""
    pilot = Pilot(shoppers(0), True, impacts, 10)
    rule = pilot.fitted(rule or PurchaseRule(), choice)
    points = pilot.try_out(choice, rule, False)
    pair = [0, points["setting"][choose(points, choice)]]
    return rule, all_points(rule.sweep(shoppers(1), PRICED, pair, 10), pair, PRICED).iloc[1]


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from([0, 0.1, 0.5, 0.9]), st.sampled_from([0, 0.7]), st.booleans())
def test_the_lists_follow_the_formula(cases, seed, strength, weight, keeps_kinds):
    pools, _, impacts, heldout = cases.random(seed, 5, 10**9)
    prices, kinds = np.random.default_rng(seed).lognormal(size=len(impacts.kg)), impacts.categories
    impacts = replace(impacts, revenue=prices, kinds=kinds)
    rule = PurchaseRule(guard="kind" if keeps_kinds else "revenue", revenue_weight=weight, mean_cost=2, mean_price=3)
    expected = []
    for pool in pools:
        items = [item for item, _ in pool]
        nets = {item: impacts.kg[item] / 2 - 1 - weight * (prices[item] / 3 - 1) for item in items}
        if weight:
            nets = {item: net / math.sqrt(1 + 0.05 * (prices[item] / 3) ** 2) for item, net in nets.items()}

        def value(item, items=items, nets=nets):
            chance, shown = (1 + items.index(item)) ** -0.7, [each for each in items[:4] if kinds[each] == kinds[item]]
            if not keeps_kinds or not shown:
                return chance * (1 - strength - strength * nets[item])
            saved = (max(nets[each] for each in shown) - nets[item]) / (max(impacts.kg[shown]) / 2)
            return chance * (1 + 10 * strength * saved)

        ranked = sorted(items, key=value, reverse=True)
        for slot in items[:4]:
            fits = [item for item in ranked if kinds[item] == kinds[slot]] if kinds[slot] >= 0 else [slot]
            expected.append(fits[0] if keeps_kinds else ranked[0])
            ranked.remove(expected[-1])
    assert rule.rerank(heldout.candidates, impacts, strength, 4).ranked.items.tolist() == expected


@pytest.mark.parametrize(
    ("kg", "kg_per_service", "shown"),
    [(99, 99, 0), (50, 50, 1), (50, 100, 0), (150, 50, 0)],
    ids=["hardly lighter", "lighter", "only a smaller pack", "a larger pack"],
)
def test_a_slot_goes_only_to_an_item_that_is_really_lighter(cases, kg, kg_per_service, shown):
    impacts = replace(
        cases.impacts([100, kg]), kinds=np.zeros(2, int), substitutes=cases.impacts([100, kg_per_service])
    )
    lists = PurchaseRule(guard="kind").rerank(cases.candidates([[(0, 5), (1, 4)]]), impacts, 1, 1)
    assert lists.ranked.items.tolist() == [shown]


def test_the_chances_are_recovered_from_probabilities_and_from_logits():
    heldout = shoppers(0)
    candidates, truth = heldout.candidates, np.log(heldout.candidates.scores)
    truth -= truth[::POOL].repeat(POOL)
    for scores in candidates.scores, 1e6 * np.log(candidates.scores) - 7:
        scored = replace(heldout, candidates=replace(candidates, scores=scores))
        model = fit_chances(scored)
        assert model.logarithm == (scores.min() >= 0)
        assert np.abs(model.log_chances(scored.candidates) - truth).mean() < 0.15


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=12), st.booleans())
def test_the_chances_of_any_scores_are_finite_and_keep_their_order(cases, scores, logarithm):
    model = ChanceModel(logarithm=logarithm, score_range=1e-3, score=1, rank=0)
    logs = model.log_chances(cases.candidates([list(enumerate(sorted(scores, reverse=True)))]))
    assert np.isfinite(logs).all()
    assert (np.diff(logs) <= 0).all()


def test_the_revenue_guard_keeps_the_revenue_that_the_bare_rule_loses():
    rule, guarded = decided(PRICED)
    bare_rule, bare = decided(PRICED, choice=ChoiceSettings(revenue_budget=None))
    assert (rule.guard, bare_rule.revenue_weight) == ("revenue", 0)
    assert 0.3 < rule.revenue_weight < 1.5
    assert bare["revenue_change"] < -0.1
    assert guarded["revenue_change"] > -0.02
    assert min(bare["ndcg_change"], guarded["ndcg_change"]) > -0.05
    assert guarded["bought_kg_change_high"] < -0.1


def test_a_target_is_reached_with_the_revenue_kept_where_it_can_be():
    (_, modest), (_, bold) = (decided(PRICED, choice=ChoiceSettings(target=target)) for target in (0.1, 0.55))
    assert modest["revenue_change"] > -0.02 > bold["revenue_change"]
    assert [modest["bought_kg_change"], bold["bought_kg_change"]] == pytest.approx([-0.1, -0.55], abs=0.04)


def test_the_guard_is_the_first_that_the_catalog_allows():
    with_kinds = replace(SHOP, kinds=np.arange(ITEMS) % 5)
    assert [decided(impacts)[0].guard for impacts in (with_kinds, SHOP)] == ["kind", "none"]
    assert decided(replace(with_kinds, revenue=PRICES), PurchaseRule(guard="none"))[0].revenue_weight == 0
    with pytest.raises(InputError, match="revenue needs a price"):
        decided(with_kinds, PurchaseRule(guard="revenue"))


def test_smoothing_comes_closer_to_the_truth_also_where_the_scores_miss_that_heavy_items_sell():
    appeal, rule, grid = np.clip(SHOP.kg, 0.2, 3) ** 0.5, PurchaseRule(), np.linspace(0, 0.3, 16)

    def points(heldout):
        return all_points(rule.sweep(heldout, SHOP, grid, 10), grid, SHOP)

    truth = points(shoppers(100, 40_000, appeal))["ndcg_change"][8]
    samples = [shoppers(seed, 500, appeal) for seed in range(30)]
    found = pd.DataFrame([Pilot(each, True, SHOP, 10).smoothed(rule, points(each)).iloc[8] for each in samples])
    observed, smoothed = (found[name] - truth for name in ("ndcg_change", "smoothed_ndcg_change"))
    assert math.hypot(*smoothed) < 0.95 * math.hypot(*observed)
    assert abs(smoothed.mean()) < 0.4 * observed.std()


def curve(saving, high):
    changes = {"bought_kg_change": [0, saving], "bought_kg_change_high": [0, high], "bought_kg_change_se": 0.01}
    return pd.DataFrame(changes | {"ndcg_change": 0.0, "ndcg_change_se": 0.0, "revenue": np.nan, "hits": 1000})


@pytest.mark.parametrize(("bold_high", "cautious_high", "caution"), [(-0.05, -0.05, 0), (0, -0.02, CAUTION), (0, 0, 0)])
def test_caution_is_taken_only_where_it_makes_the_saving_certain(bold_high, cautious_high, caution):
    def points_at(weights, with_errors):
        return curve(-0.05, cautious_high) if weights.caution else curve(-0.1, bold_high)

    assert best_weights(points_at, None, None, CHOICE, "kg_co2e") == Weights(0, caution)


def test_caution_holds_back_only_on_what_is_uncertain_and_keeps_the_order_of_weights():
    kg = np.array([1.0, 10, 10, 100])
    uncertainty = pd.DataFrame({"kg_low": kg / [2, 1, 2, 2], "kg_high": kg * [2, 1, 2, 2]})
    impacts = replace(Impacts.of(pd.DataFrame({"kg_co2e": kg})), uncertainty=uncertainty)
    typical, measured, estimated, heaviest = PurchaseRule(caution=CAUTION).net_costs(impacts)
    assert typical == 0 < estimated < heaviest < measured == 9
