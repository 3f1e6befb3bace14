"""The default estimator through `Study.estimate`: what it reads again, what it obeys, and what it warns of."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from greentilt import Config, InputError, Study
from greentilt.jobs.stages import readings
from greentilt.pcf.library.load import read_types
from greentilt.pcf.reading.reader import Reader

TYPES = read_types().set_index("name")
SOME = TYPES.sample(200, random_state=0)
ITEMS = pd.DataFrame(
    {"item_id": [f"i{n}" for n in range(200)], "title": SOME.index, "price": SOME["price_usd"].to_numpy()}
)


@pytest.fixture
def estimate(tmp_path, monkeypatch):
    """Gives the footprints, and the titles that had to be read for them."""
    read, titles = Reader.read, []
    monkeypatch.setattr(Reader, "read", lambda self, items: titles.extend(items["title"]) or read(self, items))

    def estimate(items, folder="run", corrections=None, **config):
        titles.clear()
        if corrections is not None:
            config["corrections"] = tmp_path / "fixes.csv"
            corrections.to_csv(config["corrections"], index=False)
        return Study(Config(**config), tmp_path / folder).estimate(items), sorted(titles)

    return estimate


def assert_alike(found, expected):
    """Another batch may round the network's sums otherwise, and `as_written` holds the numbers' last bits."""
    pd.testing.assert_frame_equal(found.drop(columns="as_written"), expected.drop(columns="as_written"), rtol=1e-5)


def test_only_changed_titles_are_read_again_and_the_result_is_a_fresh_runs(estimate):
    first, read = estimate(ITEMS)
    assert read == sorted(ITEMS["title"])
    changed = ITEMS.copy()
    changed.loc[[3, 150], "title"] = ["Oak dining table", "Blue coffee mug"]
    changed = changed[::-1]
    found, read = estimate(changed)
    assert read == ["Blue coffee mug", "Oak dining table"]
    assert_alike(found, estimate(changed, "fresh")[0])
    again, read = estimate(ITEMS)
    assert read == []
    pd.testing.assert_frame_equal(again, first, check_exact=True)


def test_a_changed_price_counts_but_reads_nothing(estimate):
    before, _ = estimate(ITEMS)
    dearer = ITEMS.assign(price=ITEMS["price"] * np.where(ITEMS.index == 7, 5, 1))
    found, read = estimate(dearer)
    assert read == []
    assert found.at[7, "kg_co2e"] > before.at[7, "kg_co2e"]
    assert_alike(found, estimate(dearer, "fresh")[0])


def test_equal_texts_are_read_once_and_any_other_text_or_library_again(estimate):
    mugs = pd.DataFrame({"item_id": list("abc"), "title": "Mug"})
    assert estimate(mugs)[1] == ["Mug"]
    assert estimate(mugs.assign(category=["Cups", "", ""], brand=["", "Cups", ""]))[1] == ["Mug"] * 2
    assert estimate(mugs, estimate={"grid_kg_per_kwh": 0.1})[1] == []
    assert estimate(mugs, estimate={"types": [{"name": "mug", "kg_co2e": 9}]})[1] == ["Mug"]


@pytest.mark.parametrize("name", ["shard-000000.parquet", "manifest.json"])
def test_a_damaged_stage_is_read_again_and_a_sound_one_is_not(estimate, tmp_path, name):
    estimate(ITEMS[:20])
    (file,) = tmp_path.glob(f"run/stages/readings-*/{name}")
    expected, _ = estimate(ITEMS)
    file.write_bytes(file.read_bytes()[:-20])
    found, read = estimate(ITEMS)
    assert read == sorted(ITEMS["title"][:20])
    pd.testing.assert_frame_equal(found, expected, check_exact=True)


def stored_rows(tmp_path):
    return sorted(len(pd.read_parquet(shard)) for shard in tmp_path.glob("run/stages/readings-*/shard-*"))


def test_a_daily_job_keeps_few_stages_with_its_catalog_and_the_newest_other_readings(estimate, tmp_path, monkeypatch):
    monkeypatch.setattr(readings, "MOST_STAGES", 3)
    days = [ITEMS.iloc[[0, 2 * day + 1, 2 * day + 2]] for day in range(4)]
    for items, rows in zip(days, [[3], [2, 3], [2, 2, 3], [6]], strict=True):
        found, _ = estimate(items)
        assert stored_rows(tmp_path) == rows
    again, read = estimate(days[3])
    pd.testing.assert_frame_equal(again, found, check_exact=True)
    assert read == estimate(days[2])[1] == []
    assert estimate(days[0])[1] == sorted(ITEMS["title"][1:3])


def test_merging_for_a_small_catalog_leaves_room_for_a_large_one(estimate, tmp_path, monkeypatch):
    monkeypatch.setattr(readings, "MOST_STAGES", 1)
    estimate(ITEMS[:50])
    estimate(ITEMS[50:51])
    assert stored_rows(tmp_path) == [50]
    assert len(estimate(ITEMS[:50])[1]) == 1


def test_runs_that_merge_at_the_same_time_get_their_own_readings(estimate, tmp_path, monkeypatch):
    monkeypatch.setattr(readings, "MOST_STAGES", 1)
    catalogs = [ITEMS[start : start + 20] for start in range(0, 60, 10)]
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda items: Study(Config(), tmp_path / "run").estimate(items), catalogs))
    assert len(stored_rows(tmp_path)) == 1
    for items, found in zip(catalogs, results, strict=True):
        assert_alike(found, estimate(items, "fresh")[0])


def test_a_corrected_type_and_mass_are_obeyed_however_unlikely(estimate):
    items = pd.DataFrame({"item_id": list("abcd"), "title": ["Laptop", "Coffee mug", "LED bulb", "Rice"]})
    fixes = pd.DataFrame(
        [("a", "sofa", None), ("b", "mug", 40), ("c", "halogen bulb", None)],
        columns=["item_id", "product_type", "mass_kg"],
    )
    estimate(items)
    found, read = estimate(items, corrections=fixes)
    assert read == ["Coffee mug", "LED bulb", "Laptop"]
    assert found["product_type"].tolist() == ["sofa", "mug", "halogen bulb", "rice"]
    assert found.at[0, "kg_co2e"] == pytest.approx(TYPES.at["sofa", "kg_co2e"], rel=0.5)
    assert found.at[1, "kg_co2e"] == pytest.approx(40 * 2.8, rel=0.25)  # the factor of ceramic
    assert found["evidence"].str.startswith("corrected: ").tolist() == [True, True, True, False]


def test_a_footprint_follows_a_corrected_mass_without_another_reading(estimate):
    items = pd.DataFrame({"item_id": ["a"], "title": "Ceramic coffee mug"})
    light, _ = estimate(items, corrections=pd.DataFrame({"item_id": ["a"], "mass_kg": 0.3}))
    heavy, read = estimate(items, corrections=pd.DataFrame({"item_id": ["a"], "mass_kg": 30}))
    assert read == []
    assert heavy.at[0, "kg_co2e"] / light.at[0, "kg_co2e"] == pytest.approx(100, rel=0.05)


@pytest.mark.parametrize(("unclear", "is_told"), [(1, False), (5, True)])
def test_the_user_is_told_when_much_of_a_catalog_is_not_understood(estimate, caplog, unclear, is_told):
    clear = ["Coffee mug", "Laptop", "Sofa", "Rice", "T-shirt", "Toaster", "Shampoo", "Backpack", "Hammer"]
    titles = clear[: 10 - unclear] + ["Qzx", "Vbnk", "Wrtp", "Xkcj", "Zzyq"][:unclear]
    found, _ = estimate(pd.DataFrame({"item_id": titles, "title": titles}))
    assert (found["product_type"] == "").tolist() == [title not in clear for title in titles]
    assert ("not understood" in caplog.text) == is_told
    assert ('5 of 10 items (50%) were not understood, such as "Qzx"' in caplog.text) == is_told


def test_a_stored_config_may_still_name_a_multilingual_encoder(tmp_path):
    stored = tmp_path / "winner.yaml"
    stored.write_text("estimate:\n  neighbours: 3\n  multilingual_encoder: nobody/no-such-model\n")
    assert Config.load(stored) == Config(estimate={"neighbours": 3})
    stored.write_text("estimate:\n  multilingual: nobody/no-such-model\n")
    with pytest.raises(InputError, match="multilingual"):
        Config.load(stored)
