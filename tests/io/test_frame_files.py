import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from cyclekeras.errors import InputError
from cyclekeras.io.frame_files import TableFile, read_table_file
from cyclekeras.io.frame_writing import write_frame


def written_again(table, out):
    """From the values alone, as samples are written."""
    write_frame(out, table.frame, TableFile(out, table.frame, table.spellings, table.separator))
    return out.read_text().splitlines()


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "-20", "NA"], [1, -20, None]),
        (["1.0", "2.25", "?"], [1, 2.25, None]),
        (["1.50", "0.00", ""], [1.5, 0, None]),
        (["1.234,50", "0,10", "7,00"], [1234.5, 0.1, 7]),
        (["$1,200.50", "-$3.00", "$0.10"], [1200.5, -3, 0.1]),
        (["12,5 %", "3 %", "-"], [12.5, 3, None]),
        (["1e-07", "0.5", "2"], [1e-7, 0.5, 2]),
        (["02134", "10115", "NA"], ["02134", "10115", "NA"]),
        (["TRUE", "FALSE", ""], ["TRUE", "FALSE", None]),
        (["'=1+1", "'-x", "a"], ["=1+1", "-x", "a"]),
    ],
)
def test_a_column_is_read_and_then_written_as_it_was_spelt(cells, values, tmp_path):
    lines = ["name;b", *(f"{cell};{row}" for row, cell in enumerate(cells))]
    (path := tmp_path / "t.csv").write_text("\n".join(["Title", "", *lines]))
    table = read_table_file(path)
    assert [None if pd.isna(cell) else cell for cell in table.frame["name"]] == values
    assert table.frame.index.tolist() == [4, 5, 6]
    assert written_again(table, tmp_path / "new.csv") == lines


@given(st.lists(st.floats(-1e15, 1e15, allow_subnormal=False), min_size=1, max_size=9))
def test_written_numbers_are_read_as_the_same(tmp_path_factory, numbers):
    path = tmp_path_factory.mktemp("numbers") / "t.csv"
    write_frame(path, pd.DataFrame({"a": numbers, "b": 1}))
    assert read_table_file(path).frame["a"].tolist() == numbers


def test_a_column_stays_text_on_request_and_the_expected_names_settle_the_header(tmp_path):
    (path := tmp_path / "t.csv").write_text("Version\n1.10\n1.1\n")
    assert read_table_file(path, text_columns=["version"]).frame["Version"].tolist() == [
        "1.10",
        "1.1",
    ]
    path.write_text("colour\nred\n")
    assert list(read_table_file(path, names=["size", "colour"]).frame) == ["colour"]


def test_parquet_keeps_its_types(tmp_path):
    path = tmp_path / "t.parquet"
    parquet.write_table(pa.table({"a": [1, None], "b": [True, False], "c": ["1", "2"]}), path)
    assert [*map(str, read_table_file(path).frame.dtypes)] == ["Int64", "bool", "str"]
    parquet.write_table(pa.table({"a": pa.array([], pa.int8())}), path)
    with pytest.raises(InputError, match="no rows"):
        read_table_file(path)
    path.write_text("a,b")
    with pytest.raises(InputError, match="not a readable Parquet file"):
        read_table_file(path)
