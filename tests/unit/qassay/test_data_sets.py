"""Tables and arrays, as people have them, become the same data set or an error with its cause."""

import numpy as np
import pandas
import pytest

from qassay import QassayError
from qassay._calls.data_option import data_set

ROWS = [[0.2, 1.9], [0.7, -2.4], [2.5, 0.4]]
CLEAN = "length,width,kind\n0.2,1.9,1\n0.7,-2.4,1\n2.5,0.4,-1\n"
SEMICOLONS = CLEAN.replace(",", ";")


def read(tmp_path, content, label="kind", name="rows.csv"):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return data_set(path, label)


def rows_of(message):
    return [list(row.values) for row in message.rows]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        SEMICOLONS,
        SEMICOLONS.replace(".", ","),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        "Flowers, measured by hand\n\n" + CLEAN,
        "Flowers;;\n;;\n" + SEMICOLONS + ";;\n",
        CLEAN.replace("\n", "\n\n").replace(",", " , "),
        CLEAN.replace("\n", ",\n").replace("-", "\N{MINUS SIGN}"),
        ",length,width,kind\n0,0.2,1.9,1\n1,0.7,-2.4,1\n2,2.5,0.4,-1\n",
        'kind,length,width\n1,"0,2","1,9"\n1,"0,7","-2,4"\n-1,"2,5","0,4"\n',
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_table(tmp_path, content):
    found = read(tmp_path, content)
    assert (list(found.columns), rows_of(found)) == (["length", "width"], ROWS)
    assert (list(found.labels), list(found.classes)) == ([1, 1, -1], [])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace("0.7", ""), "Line 3: The column 'length' has no value"),
        (CLEAN.replace("0.7", "NaN"), "Line 3: The column 'length' has no value"),
        (CLEAN.replace("-2.4,1", "-2.4"), "Line 3: The column 'kind' has no value"),
        (CLEAN.replace("-2.4", "-2,4"), "Line 3: The cell '1' has no column"),
        (CLEAN.replace("0.7", "0.7 cm"), "Line 3: .* '0.7 cm', which is not a plain number"),
        (CLEAN.replace("0.4,-1", "0.4,x"), "Line 4: .* 'x', which is not a plain number"),
        (SEMICOLONS.replace("0.7", "0,7"), "has both '0.2' and '0,7'"),
        ("a;kind\n1,200;1\n3,400;0\n", "'1,200' could be a decimal"),
        (CLEAN.partition("\n")[2], "Line 1: .* no header"),
        (CLEAN.replace("kind", "sort"), "no columns named 'kind'.* 'length', 'width', 'sort'"),
        ("a,kind\n1,cat\n2,Cat\n", "differ only in case"),
        ("a,kind\n1,cat\n2,cat.\n", "differ only in case or form"),
        (CLEAN.replace(",-1", ",(1)"), r"Line 4: .* '\(1\)', which is not a plain number"),
        (CLEAN.replace("kind\n", "kind\ncm,cm,-\n"), "Line 2: The column 'kind' has no value"),
        ("", "empty"),
        (b"PK\x03\x04\x00\x00\x08\x00\x81\x8d\x00", "not text"),
        ("a,kind\n" + "1,1\n" * 20_001, "limit is 20,000 rows"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_fault_in_a_file_is_named(tmp_path, content, cause):
    with pytest.raises(QassayError, match=cause) as caught:
        read(tmp_path, content)
    assert caught.value.code == "invalid_data"


@pytest.mark.parametrize("seed", range(10))
def test_a_random_table_that_pandas_writes_is_read_back_exactly(tmp_path, seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=(9, 3)) * 10.0 ** random.integers(-8, 6, 3)
    kinds = random.choice(["Iris setosa", "größer", "a,b"], 9)
    frame = pandas.DataFrame(values).assign(kind=kinds)
    separator, decimal = [(",", "."), (";", ","), ("\t", ","), (";", ".")][seed % 4]
    found = read(tmp_path, frame.to_csv(sep=separator, decimal=decimal, index=seed % 3 == 0))
    assert rows_of(found) == values.tolist()
    assert [found.classes[int(label)] for label in found.labels] == kinds.tolist()


def test_a_column_of_words_is_left_out_by_name(tmp_path):
    found = read(tmp_path, CLEAN.replace("\n", ",seen\n"))
    assert (rows_of(found), list(found.unused_columns)) == (ROWS, ["seen"])
    assert str(found).count("seen") == 1


def test_arrays_and_frames_give_the_same_rows():
    frame = pandas.DataFrame(ROWS, columns=["length", "width"]).assign(kind=["b", "b", "a"])
    pair = np.array(ROWS), np.array(["b", "b", "a"])
    for arguments in ((frame, "kind"), (pair, None), pair, (frame.iloc[:, :2], frame.kind)):
        found = data_set(*arguments)
        assert (rows_of(found), list(found.labels)) == (ROWS, [1, 1, 0])


@pytest.mark.parametrize(
    ("data", "label", "cause"),
    [
        (ROWS, [1, 2], "3 rows and 2 labels"),
        ([[1, 2], [3, np.nan]], None, "Row 2"),
        ([[1, 2], [3]], None, "Row 2"),
        (ROWS, np.eye(3), "not one-hot"),
        ({"a": [1], "b": ["x"]}, None, "'b' holds"),
        (3, None, "must be a file's path"),
    ],
)
def test_a_fault_in_arrays_is_named(data, label, cause):
    with pytest.raises(QassayError, match=cause):
        data_set(data, label)


def test_secrets_stay_out_of_a_data_set(tmp_path):
    token = "ghp_" + "a1B2c3D4e5F6" * 3
    assert token not in str(read(tmp_path, f"a,kind\n1,{token}\n2,b\n"))
    with pytest.raises(QassayError, match="holds secrets"):
        read(tmp_path, CLEAN, name="credentials.csv")
