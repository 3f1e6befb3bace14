import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from greentilt.data.tables.write import write_table
from greentilt.store.locations import Location

TEXT = st.none() | st.text('a, "\n\r\u00e9').map("x{}".format) | st.just("")


@given(st.lists(st.tuples(TEXT, st.floats() | st.floats(0, 1e10), st.integers(0, 99), st.booleans()), max_size=8))
def test_a_csv_has_the_bytes_that_pandas_writes(tmp_path_factory, rows):
    frame = pd.DataFrame(rows, columns=["title", "kg, or so", "rank", "fallback"]).astype({"title": "str"})
    file = Location.parse(tmp_path_factory.getbasetemp() / "written.csv")
    write_table(frame, file)
    assert file.read_bytes() == frame.to_csv(index=False).encode()
