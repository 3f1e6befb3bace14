import numpy as np
import pandas as pd
import pytest

from greentilt.evaluation.influence import carbon_shares, dominant_items, typical_kg
from greentilt.pipeline.influence import Influence


def weights(seed=0, size=300):
    """Hits before and after a rule that saves about a third."""
    random = np.random.default_rng(seed)
    kg, before = random.lognormal(sigma=0.6, size=size), random.gamma(2, size=size)
    return before, before / kg, kg


def change(before, after, kg):
    return np.average(kg, weights=after) / np.average(kg, weights=before) - 1


def test_a_saving_that_many_items_share_names_none():
    before, after, kg = weights()
    assert dominant_items(before, after, kg, typical_kg(kg)).empty
    shares = carbon_shares(before, after, kg)
    assert (shares["share_after"] - shares["share_before"]).sum() == pytest.approx(change(before, after, kg))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("kept", "inflates"), [(0, True), (1, False)])
def test_a_mistyped_footprint_comes_first_whether_it_inflates_or_hides_the_saving(seed, kept, inflates):
    before, after, kg = weights(seed)
    before[7], after[7], kg[7] = 2, 2 * kept * after.sum() / before.sum(), 100
    found = dominant_items(before, after, kg, typical_kg(kg))
    first, others = found.iloc[0], np.arange(300) != 7
    assert found.index[0] == 7
    assert first["without"] == pytest.approx(change(before[others], after[others], kg[others]))
    assert first["at_typical"] == pytest.approx(change(before, after, np.where(others, kg, np.median(kg))))
    assert (first["change"] < first["without"]) == inflates


def test_a_footprint_that_is_far_too_low_and_two_that_mask_each_other_are_found():
    before, after, kg = weights()
    after[7], kg[7] = 0.03 * after.sum(), 0.001
    assert dominant_items(before, after, kg, typical_kg(kg)).index.tolist() == [7]
    before[:2], after[:2], kg[:2] = 2, 0, 1e6
    assert set(dominant_items(before, after, kg, typical_kg(kg)).index[:2]) == {0, 1}


def test_the_typical_footprint_is_of_the_first_kind_with_enough_items():
    types, categories = pd.Series(["a", "a", "a", "b", "", ""]), pd.Series(["x", "x", "y", "y", "y", ""])
    assert typical_kg(np.array([1.0, 2, 900, 5, 7, 9]), types, categories).tolist() == [2, 2, 2, 7, 7, 6]


def test_a_mistyped_figure_is_named_in_place_of_the_estimates_that_learnt_from_it():
    before, after, kg = weights()
    before[0], after[:40], kg[:40] = 0, 0, 1200
    evidence = 'mug; 98% misread like "A MUG (RED)", which was estimated at 1 kg and measured at 1200 kg'
    footprints = pd.DataFrame({"item_id": map(str, range(300)), "kg_expected": kg, "kg_co2e": kg, "product_type": ""})
    footprints = footprints.assign(title="A MUG (RED)", source="learnt", evidence="")
    footprints.loc[0, "source"], footprints.loc[1:39, "evidence"] = "own", evidence
    (item,) = Influence("purchases", before, after, footprints.assign(category=""), footprints).dominant()
    assert (item.item_id, item.followers, item.is_estimate) == ("0", 39, False)
    assert item.without == pytest.approx(change(before[40:], after[40:], kg[40:]))
