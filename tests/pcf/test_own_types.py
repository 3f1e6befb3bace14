import pickle
import re

import pytest

from greentilt.errors import InputError
from greentilt.pcf.calibrated import CalibratedEstimator
from greentilt.pcf.library.load import load_library, read_types, with_types_read
from greentilt.pcf.settings import EstimateSettings

HEADER = "name,kg_co2e,mass_kg,material,kg_co2e_per_kg,use_kg_co2e,synonyms\n"
SHIPPED = read_types().set_index("name")


@pytest.fixture
def saved(tmp_path):
    def save(text, name="types.csv"):
        (tmp_path / name).write_text(text)
        return EstimateSettings(types=tmp_path / name)

    return save


def test_own_types_come_last_with_their_footprints(saved):
    rows = "Gnome,3,,,,,\nbird bath,,4,ceramic,,,\ncork mat,,0.5,cork,,,\nmist pump,,2,,6,30,\n,,,Cork,1.6,,\n"
    types = load_library(saved(HEADER + rows)).types
    assert types["name"].tolist() == [*SHIPPED.index, "gnome", "bird bath", "cork mat", "mist pump"]
    assert types.loc[types["is_own"], "kg_co2e"].tolist() == pytest.approx([3, 4 * 2.8, 0.5 * 1.6, 2 * 6 + 30])
    assert types.loc[types["is_mass_guessed"], "name"].tolist() == ["gnome"]
    assert types.drop(columns="size").notna().all(axis=None)
    assert types.dtypes.to_dict() == read_types().dtypes.to_dict()


def test_a_row_overrides_only_the_cells_that_it_fills(saved):
    half = SHIPPED.at["toaster", "kg_co2e"] / 2
    library = load_library(saved(HEADER + f"Mug,,0.5,,,,\ntoaster,{half},,,,,\nvase,,,,,,amphora; urn\n,,,wax,7,,\n"))
    types = library.types.set_index("name")
    assert types.index.equals(SHIPPED.index)
    assert types.loc["mug", ["kg_co2e", "synonyms"]].tolist() == [0.5 * 2.8, SHIPPED.at["mug", "synonyms"]]
    assert types.at["toaster", "use_kg_co2e"] == pytest.approx(SHIPPED.at["toaster", "use_kg_co2e"] / 2)
    assert types.loc["vase", ["synonyms", "is_own"]].tolist() == ["amphora|urn", False]
    assert types.at["pillar candle", "kg_co2e"] == pytest.approx(7 * SHIPPED.at["pillar candle", "mass_kg"])


def test_content_keys_the_library_and_travels_without_the_file(saved, tmp_path):
    clean = load_library(saved("name,kg_co2e\ngnome,3.5\n"))
    sent = pickle.dumps(with_types_read(saved("\ufeffName;kg CO2e;Notes\r\ngnome;3,5;x\r\n", "excel.csv")))
    (tmp_path / "excel.csv").unlink()
    assert load_library(pickle.loads(sent)).digest == pickle.loads(pickle.dumps(clean)).digest
    assert load_library(saved("name,kg_co2e\ngnome,4\n")).digest != clean.digest


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "gnome,,2,,,,", "row 2: 'gnome' is not a type of the library, and has no footprint"),
        (HEADER + "gnome,-3,,,,,", "row 2: kg_co2e is '-3.0'. Input should be greater than 0"),
        (HEADER + "gnome,heavy,,,,,", "row 2: kg_co2e is 'heavy'"),
        (HEADER + "gnome,,2,ceramik,,,", "Did you mean 'ceramic'?"),
        (HEADER + "gnome,3,,,,,\nGnome,4,,,,,", "row 3: 'gnome' is also in row 2"),
        (HEADER + "gnome,3,,,,5,", "Include use in kg_co2e"),
        (HEADER + "gnome,3,1,,2,,", "both kg_co2e and kg_co2e_per_kg"),
        (HEADER + ",3,,,,,", "row 2: name is empty"),
        ("name,kg_co2e,Remarks\n,3,old\n,4,new", "row 2: name is empty"),
        ("name,mas_kg\nmug,3", "unknown column 'mas_kg'. Did you mean 'mass_kg'?"),
        ("title,kg_co2e\nmug,3", "no column 'name'"),
    ],
)
def test_a_bad_row_is_named(saved, text, message):
    with pytest.raises(InputError, match=f"types.csv.*{re.escape(message)}"):
        load_library(saved(text))


def test_items_get_an_own_type_whatever_they_cost(saved, sentence_encoder, products):
    estimator = CalibratedEstimator(sentence_encoder, settings=saved(HEADER + "didgeridoo,12,,,,,yidaki"))
    found = estimator.estimate(products(["Painted didgeridoo", "Eucalyptus yidaki"], price=[30, 200]))
    assert found["kg_co2e"].tolist() == pytest.approx([12, 12], rel=0.1)
    assert found["evidence"].str.contains("didgeridoo .*your own type").all()
