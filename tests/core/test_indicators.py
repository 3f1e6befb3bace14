import numpy as np
import pandas as pd
import pytest

from greentilt_core.data_settings import ReadSettings
from greentilt_core.errors import InputError
from greentilt_core.tables.read import read_items

RECIPES = pd.DataFrame({"recipeid": list("abca"), "Water footprint": [0, -1.5, None, None], "co2": [1, 2, 3.5, 1]})
WRITERS = {
    "csv": lambda path: RECIPES.to_csv(path, index=False, sep=";", decimal=","),
    "xlsx": lambda path: RECIPES.to_excel(path, index=False),
    "jsonl": lambda path: RECIPES.to_json(path, orient="records", lines=True),
    "parquet": RECIPES.to_parquet,
}


@pytest.mark.parametrize("ending", [*WRITERS, None])
def test_an_indicator_claims_its_column_in_every_format(tmp_path, ending):
    source = tmp_path / f"items.{ending}" if ending else RECIPES
    if ending:
        WRITERS[ending](source)
    frame = read_items(source, indicators={"water": "Water footprint", "air": "co2", "again": "co2"}).frame
    np.testing.assert_array_equal(frame["indicator:water"], [0, -1.5, np.nan])
    assert frame["indicator:air"].tolist() == frame["indicator:again"].tolist() == [1, 2, 3.5]
    assert frame["kg_co2e"].isna().all()


def test_a_column_that_the_user_names_twice_serves_twice():
    frame = read_items(RECIPES, ReadSettings(columns={"items": {"kg_co2e": "co2"}}), {"air": "co2"}).frame
    assert frame["kg_co2e"].tolist() == frame["indicator:air"].tolist() == [1, 2, 3.5]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"other": [1, 2]}, "no column 'env'.*'other'.*indicator 'EIS'"),
        ({"env": [1, np.inf]}, "row 2: indicator:EIS is 'inf'"),
        ({"env": ["1", "high"]}, "row 2: indicator:EIS is 'high'"),
        ({"env": ["", "n/a"]}, "holds no number"),
        ({"item_id": ["a", "a"], "env": [0, 2]}, "row 2.*'a' is listed above with 0"),
    ],
)
def test_a_bad_indicator_is_refused(columns, message):
    with pytest.raises(InputError, match=message):
        read_items(pd.DataFrame({"item_id": ["a", "b"]} | columns), indicators={"EIS": "env"})
