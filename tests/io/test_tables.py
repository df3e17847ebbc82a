"""The one reader of tables: its formats, its types, and the questions that it asks."""

import bz2
import csv
import dataclasses
import datetime
import gzip
import io
import json
import lzma

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from cyclekeras.data import ReadOptions, read_array, read_array_shards, read_table
from cyclekeras.errors import InputError
from cyclekeras.io.conditional_tables import read_conditional_table
from cyclekeras.io.headers import Hints
from cyclekeras.io.table import Table
from cyclekeras.io.targets import read_targets
from cyclekeras.io.writing import write_array

HEADER, NO_HEADER = ReadOptions(header=True), ReadOptions(header=False)
POINT, COMMA = ReadOptions(decimal="."), ReadOptions(decimal=",")
STAYS = pd.DataFrame(
    {
        "guests": [2, 3, 1],
        "price": [80.5, None, 0.1 + 0.2],
        "nights": pd.array([None, 4, 7], "Int64"),
        "day": pd.to_datetime(["2024-05-01", "2024-12-31", None]),
        "paid": pd.array([True, None, False], "boolean"),
        "town": ["Zürich", "Aare, the", None],
        "zip": ["02134", "10001", "94110"],
    }
)


@pytest.fixture
def saved(tmp_path):
    def save(name, text):
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return save


def write_frame(frame, path, index=False):
    if path.suffix == ".parquet":
        frame.to_parquet(path, index=index)
    elif path.suffix == ".xlsx":
        frame.to_excel(path, index=index, startrow=2)
    elif ".jsonl" in path.name:
        frame.to_json(path, orient="records", lines=True, date_format="iso")
    else:
        frame.to_csv(path, index=index, sep="\t" if ".tsv" in path.name else ",")
    return path


FORMATS = ["csv", "tsv", "csv.gz", "tsv.bz2", "csv.xz", "parquet", "jsonl", "jsonl.gz", "xlsx"]


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("suffix", FORMATS)
def test_each_format_gives_the_same_typed_columns(tmp_path, suffix, index):
    path = write_frame(STAYS, tmp_path / f"stays.{suffix}", index)
    found, expected = read_table(path), STAYS.copy()
    assert found["day"].tolist()[:2] == [datetime.datetime(2024, 5, 1), STAYS["day"][1]]
    assert [dtype.kind for dtype in found.dtypes[:2]] == ["i", "f"]
    assert (found["day"].dtype.kind, found["paid"].dtype) == ("M", "boolean")
    pd.testing.assert_frame_equal(found.astype(expected.dtypes), expected)
    table = read_array(path, "zip", ["guests"])
    assert (table.values.tolist(), table.labels.tolist()) == ([[2], [3], [1]], [*STAYS["zip"]])


@pytest.mark.parametrize(
    ("suffix", "top"), [("csv.gz", 2), ("xlsx", 4), ("jsonl", 1), ("parquet", 1)]
)
def test_a_column_that_no_model_can_use_is_named_with_its_line(tmp_path, suffix, top):
    path = write_frame(STAYS, tmp_path / f"stays.{suffix}")
    for column, row, cause in ("price", 1, "is empty"), ("day", 0, "date"), ("town", 0, "text"):
        place = rf"stays\.{suffix}, line {top + row}: column '{column}' .*{cause}"
        with pytest.raises(InputError, match=place):
            read_array(path, columns=["guests", column])


@pytest.mark.parametrize("suffix", ["parquet", "csv", "tsv"])
def test_floats_come_back_bit_for_bit(tmp_path, suffix):
    values = np.random.default_rng(0).normal(size=(300, 2)) * np.logspace(-200, 200, 300)[:, None]
    path = write_frame(pd.DataFrame(values, columns=["a", "b"]), tmp_path / f"a.{suffix}")
    assert read_array(path).values.tobytes() == values.tobytes()


@pytest.mark.parametrize(
    ("suffix", "pack"),
    [
        ("csv.gz", gzip.compress),
        ("csv.bz2", bz2.compress),
        ("csv.xz", lzma.compress),
        ("csv.zst", lambda content: pa.compress(content, "zstd", asbytes=True)),
    ],
)
def test_all_members_of_an_archive_are_read_and_a_cut_one_is_refused(tmp_path, suffix, pack):
    (path := tmp_path / f"a.{suffix}").write_bytes(pack(b"a,b\n5,2\n") + pack(b"3,4\n"))
    assert read_array(path).values.tolist() == [[5, 2], [3, 4]]
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises(InputError, match="not a whole"):
        read_array(path)


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx"])
def test_a_file_of_another_format_is_refused(saved, name):
    with pytest.raises(InputError, match=f"{name}: not a readable"):
        read_table(saved(name, "a,b\n1,2\n"))


def test_a_workbook_with_several_sheets_asks_for_one(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        for name, values in {"old": [1.234], "new": [12.5], "blank": []}.items():
            pd.DataFrame({"x": values} if values else {}).to_excel(book, sheet_name=name)
    with pytest.raises(InputError, match=r"\['old', 'new'\]; choose one with --sheet"):
        read_array(path)
    assert read_array(path, options=ReadOptions(sheet="old")).values.tolist() == [[1.234]]


@pytest.mark.parametrize(
    "text",
    [
        "height weight\n170 150\n182 175\n",
        "Class of 2020\n\n  height   weight\n     170      150\n     182      175\n",
        "# height weight\n1.7e+02 1.5e+02\n1.82e+02 1.75e+02\n",
        "height weight\n170,0 150,0\n182,0 175,0\n",
        "height, weight\n170, 150\n182, 175\n",
    ],
)
def test_spaces_separate_the_columns_of_a_txt(saved, text):
    for table in read_array(saved("a.txt", text)), read_targets(saved("a.txt", text)):
        assert table.columns == ["height", "weight"]
        assert table.values.tolist() == [[170, 150], [182, 175]]


def test_a_space_in_a_csv_groups_digits_only_under_one_name(saved):
    assert read_array(saved("a.csv", "price\n170 150\n950\n")).values.tolist() == [[170150], [950]]
    with pytest.raises(InputError, match=r"line 2: .* two numbers or one"):
        read_array(saved("a.csv", "height weight\n170 150\n"))


@pytest.mark.parametrize(
    ("name", "text", "line", "point", "comma"),
    [
        ("a.csv", "n\n1.200\n12.500\n950\n", 2, [1.2, 12.5, 950], [1200, 12500, 950]),
        ("a.tsv", "m\tn\n7\t950\n8\t1.200\n", 3, [950, 1.2], [950, 1200]),
        ("a.csv", "m;n\n7;1,234\n", 2, [1234], [1.234]),
        ("a.csv", "n\n1,200\n950\n", 2, [1200, 950], [1.2, 950]),
    ],
)
def test_a_mark_that_may_group_thousands_is_asked_about(saved, name, text, line, point, comma):
    with pytest.raises(InputError, match=f"line {line}: .*--decimal .*--decimal"):
        read_array(saved(name, text))
    for options, expected in (POINT, point), (COMMA, comma):
        assert read_array(saved(name, text), options=options).values[:, -1].tolist() == expected


@pytest.mark.parametrize(
    "text",
    [
        "2019,2020,2021\n5,7,9\n6,8,3\n",
        "2020,2010,2000\n1500,90000,3\n2500,10,4000\n",
        "0,1\n5,7\n6,8\n",
        "0,1\n0.5,0.25\n2,4\n",
        "400.5,410.5\n" + "".join(f"0.{n},0.{9 - n}\n" for n in range(9)),
    ],
)
def test_a_first_row_of_numbers_that_may_be_names_is_asked_about(saved, text):
    path, (first, *rest) = saved("a.csv", text), [line.split(",") for line in text.split()]
    with pytest.raises(InputError, match=r"line 1: .* header or data; .*--header or --noheader"):
        read_array(path)
    for table in read_array(path, options=HEADER), read_array(path, columns=first):
        assert (table.columns, table.values.tolist()) == (first, np.array(rest, float).tolist())
    for table in read_array(path, options=NO_HEADER), read_array(path, columns=["a", "b"]):
        assert (table.columns, len(table)) == (None, 1 + len(rest))


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("y.csv", ["oak", "elm", "ash"]),
        ("y.csv", ["y", "n", "n", "n"]),
        ("y.csv", ["ash", "oak", "elm", "oak"]),
        ("y.txt", ["label", "oak", "elm", "oak"]),
        ("y.txt", ["tree", "oak", "elm", "oak"]),
        ("y.csv", ["child", "teen", "18-25", "26-30", "31-40"]),
        ("y.csv", ["red oak", "elm", "ash"]),
    ],
)
def test_a_first_label_that_may_be_a_header_is_asked_about(saved, name, labels):
    path = saved(name, "\n".join(labels))
    with pytest.raises(InputError, match=f"line 1: cannot tell if '{labels[0]}' .*--header"):
        read_targets(path)
    assert read_targets(path, options=HEADER).tolist() == labels[1:]
    assert read_targets(path, options=NO_HEADER).tolist() == labels
    assert read_targets(path, "labels", labels).tolist() == labels
    assert read_targets(path, "labels", labels[1:]).tolist() == labels[1:]


@pytest.mark.parametrize("options", [ReadOptions(), HEADER, NO_HEADER, POINT, COMMA])
def test_a_file_that_leaves_no_doubt_needs_no_flag_and_heeds_none(saved, options):
    for text in "a,b\n1.200,2\n3,4\n", "1.2,2\n3,4\n", "a;b\n1,2;2\n3;4\n", "1.2\t2\n3\t4\n":
        assert read_array(saved("a.csv", text), options=options).values.tolist() == [
            [1.2, 2],
            [3, 4],
        ]
    for text in "oak\nelm\noak\n", "label\noak\nelm\noak\n":
        assert read_targets(saved("y.csv", text), options=options).tolist() == ["oak", "elm", "oak"]
    assert ReadOptions(**json.loads(json.dumps(dataclasses.asdict(options)))) == options


@pytest.mark.parametrize("suffix", ["csv", "tsv"])
@pytest.mark.parametrize("values", [[[1.234], [12.567], [950]], [[0, 1], [1.125, 950]]])
def test_what_we_write_needs_no_flag(tmp_path, suffix, values):
    write_array(path := tmp_path / f"a.{suffix}", np.array(values))
    assert read_array(path).values.tolist() == values


def test_quotes_mark_numbers_as_names(saved):
    assert read_array(saved("a.csv", '"2019","2020"\n5,7\n')).columns == ["2019", "2020"]


@pytest.mark.parametrize(
    "labels", [["007", "7", "7"], ["1.1", "1.10", "2"], ["1" * 20, "1" * 19 + "2"]]
)
def test_labels_that_are_spelt_differently_stay_different(saved, labels):
    assert read_targets(saved("y.csv", "\n".join(["code", *labels])), "labels").tolist() == labels
    table = saved("a.csv", "\n".join(["x,code", *(f"1,{label}" for label in labels)]))
    assert read_array(table, "code").labels.tolist() == labels


def test_later_shards_follow_the_first_ones_header(saved, tmp_path):
    for index, text in enumerate(["2019,2020\n5,7\n", "0,1\n6,8\n", "2020,2019\n4,3\n"]):
        saved(f"{index}.csv", text)
    rows = read_array_shards(f"{tmp_path}/*.csv", options=HEADER).rows([0, 1, 2])
    assert rows.values.tolist() == [[5, 7], [0, 1], [6, 8], [3, 4]]


def test_rows_with_empty_cells_are_no_titles(saved):
    frame = read_table(saved("a.csv", "name,born,town\nAda,,\nBo,,\nCy,1990,Ely\nDi,,\n"))
    assert (list(frame), len(frame)) == (["name", "born", "town"], 4)
    assert read_table(saved("a.csv", "oak,\nelm,1.5\nash,2.5\n"), NO_HEADER)[0].tolist() == [
        "oak",
        "elm",
        "ash",
    ]


def test_infinity_is_no_missing_value(saved):
    frame = read_table(saved("a.csv", "a;b\n1,5;2\ninf;-Inf\nNA;3\n"))
    np.testing.assert_array_equal(frame, [[1.5, 2], [np.inf, -np.inf], [np.nan, 3]])


def test_probabilities_come_from_any_table(saved, tmp_path):
    frame = pd.DataFrame({"wet": [0.25, 0.75], "dry": [1, 0]}, ["yes", "no"])
    for suffix in "parquet", "xlsx", "csv.gz":
        table = read_conditional_table(write_frame(frame, tmp_path / f"p.{suffix}", index=True))
        assert (table.values.tolist(), *table[1:]) == (
            [[0.25, 1], [0.75, 0]],
            ["yes", "no"],
            [*frame],
        )
    assert read_conditional_table(saved("p.txt", "0 1\n1 0")).values.tolist() == [[0, 1], [1, 0]]
    assert read_conditional_table(saved("p.csv", "0,1\n1,0\n0,1"), HEADER).columns == ["0", "1"]


@pytest.mark.parametrize("wrong", [{"decimal": ";"}, {"resize": "0x4"}, {"resize": "big"}])
def test_an_impossible_option_is_refused(wrong):
    with pytest.raises(InputError, match=f"--{next(iter(wrong))} is"):
        ReadOptions(**wrong)


CELLS = st.text('a1 ,;"\n\u00a0', max_size=4)


@settings(max_examples=200)
@example(rows=[("", "1,")], mark="\t", quoted=False)
@given(st.lists(st.tuples(CELLS, CELLS), max_size=4), st.sampled_from([",", "\t"]), st.booleans())
def test_arrow_and_python_see_the_cells_that_were_written(tmp_path_factory, rows, mark, quoted):
    rows = [("a", "b"), *[("1", "2")] * 5, *rows]
    csv.writer(text := io.StringIO(), delimiter=mark, quoting=int(quoted)).writerows(rows)
    (path := tmp_path_factory.getbasetemp() / "cells.csv").write_bytes(text.getvalue().encode())
    table = Table(path, ReadOptions(), Hints())
    expected = [cells for row in rows[1:] if any(cells := [*map(str.strip, row)])]
    assert [row.cells for row in table.rows] == expected
    assert np.array([c.to_pylist() for c in table.columns], object).T.tolist() == expected
