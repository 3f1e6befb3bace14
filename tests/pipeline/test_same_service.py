"""Methods rank on the footprint for the same service, and figures stay per unit sold."""

import numpy as np
import pandas as pd
import pytest

from greentilt import Config, Study
from greentilt.data.catalog import Catalog
from greentilt.data.footprints import KG_COLUMNS, own_footprints
from greentilt.data.indicators import CARBON_ALONE
from greentilt.data.tables.read import read_table
from greentilt.rerank.methods.cfars import Cfars


def estimates(item_ids, kg, **more):
    return pd.DataFrame({"item_id": item_ids, **dict.fromkeys(KG_COLUMNS, kg), "source": "library", **more})


def ranked(items, **settings):
    candidates = pd.DataFrame({"user_id": "u", "item_id": items["item_id"], "score": -np.arange(len(items))})
    return Study(Config(rerank=settings)).rerank(candidates, items, lam=1)


BULBS = estimates(["filament", "led"], [45, 68], kg_same_service=[45, 3])


def test_the_led_wins_and_is_listed_per_unit_sold():
    assert ranked(BULBS)[["item_id", "kg_co2e"]].to_numpy().tolist() == [["led", 68], ["filament", 45]]


def test_greenness_which_grace_and_cfars_read_is_for_the_same_service():
    table = read_table("items", BULBS)
    impacts = Catalog.of(table, own_footprints(table.frame), CARBON_ALONE).impacts(np.array(["filament", "led"]))
    assert Cfars().item_costs(impacts).tolist() == [0, -1]
    assert (impacts.cost.tolist(), impacts.kg.tolist()) == ([45, 3], [45, 68])


def test_a_big_pack_is_not_punished_between_substitutes():
    # The median amount is 2 kg. So the three cost 6, 5 and 4, and the cup, which is sold by the piece, keeps its 4.5.
    items = estimates(["small", "middle", "big", "cup"], [3, 5, 20, 4.5], kg_per_service=[3, 2.5, 2, 4.5])
    items = items.assign(category="rice", service=["1 kg"] * 3 + ["one piece"])
    assert ranked(items)["item_id"].tolist() == ["small", "cup", "middle", "big"]
    assert ranked(items, like_for_like=True)["item_id"].tolist() == ["big", "cup", "middle", "small"]


def test_a_sweep_ranks_on_the_service_and_reports_making_and_use_apart(tmp_path, scored_shop):
    candidates, items, heldout = scored_shop(400)
    kg = items["kg_co2e"]
    lasting = kg.where(kg.index % 2 == 0, kg / 3)
    items = estimates(items["item_id"], kg, kg_same_service=lasting, kg_making=kg / 4, kg_use=kg * 3 / 4)
    study = Study(Config(methods="linear", choice={"budget": 0.5}), tmp_path)
    summary = study.sweep(candidates, items, heldout).summary
    change, facts = summary["decision"]["kg_change"], summary["footprints"]
    assert change < 0
    assert facts["life_cycle"] == pytest.approx({"making": 0.25, "use": 0.75, "unsplit": 0})
    assert facts["life_cycle_change"] == pytest.approx({"making": change / 4, "use": change * 3 / 4, "unsplit": 0})
    assert "Making is 25% of the catalog" in (tmp_path / "report.html").read_text()
    by_service = Study().rerank(candidates, items[["item_id"]].assign(kg_co2e=lasting), lam=0.5)
    assert study.recommend(lam=0.5)["item_id"].equals(by_service["item_id"])
