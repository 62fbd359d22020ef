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
        "# " + CLEAN,
        "# kind,length,width\n1,0.2,1.9\n1,0.7,-2.4\n-1,2.5,0.4\n",
        "Id,length,width,kind\n1,0.2,1.9,1\n2,0.7,-2.4,1\n3,2.5,0.4,-1\n",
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
        ("a\tb\tkind\n1.200\t2,5\tu\n950\t4,5\tv\n", "'1.200' could be a decimal"),
        ('a,b,kind\n"1.200","2,5",u\n950,"4,5",v\n', "'1.200' could be a decimal"),
        ("a\tkind\n1.200\tu\n950\tv\n", "'1.200' could be a decimal"),
        ("a;b;c;kind\n1.200;2,5;0.5;u\n950;4,5;1.5;v\n", "'1.200' could be a decimal"),
        ("a,b,kind\n1,2,0.5\n3,4,0.7\n5,6,0.1\n9,12,1.3\n", "Line 5: .* sum up the others"),
        ("n,a,kind\nx,1,1\ny,3,0\nTotal,70,9\n", "Line 4: .* sum up the others"),
        ("a,kind\n1,cat\n2,#REF!\n3,dog\n", "Line 3: .* '#REF!' in place of a label"),
        ("a,kind\n1,cat\n2,#DIV/0!\n3,dog\n", "Line 3: .* in place of a label"),
        ("a,kind\n1,cat\n2,dog\n3,-\n", "Line 4: .* '-' in place of a label"),
        ("a,b,kind\n,,u\n1,2,u\n3,4,v\n", "Line 2: The column 'a' has no value"),
        ("a,kind\nTRUE,u\n,v\nFALSE,u\n", "Line 3: The column 'a' has no value"),
        ("1,2,kind\n3,4,other\n5,6,kind\n", "Line 1: .* no header"),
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


@pytest.mark.parametrize(
    ("header", "cells", "unused"),
    [
        ("note", ['"x; z"', '"p; q"', '"r; s"'], True),
        ("note", ["x; z", "p|q; r", "r; s"], True),
        ("day", ["2024-01-01", "2024-01-02T10:30:00Z", "2024-01-03 10:30"], True),
        ("day", ["1/2/24", "13.02.2024", "3-Feb-24"], True),
        ("PassengerId", ["17", "4", "230"], True),
        ("Unnamed: 0", ["2", "0", "1"], False),
    ],
)
def test_a_first_column_that_is_no_feature_is_left_out(tmp_path, header, cells, unused):
    lines = map(",".join, zip([header, *cells], CLEAN.splitlines(), strict=True))
    found = read(tmp_path, "\n".join(lines))
    assert (rows_of(found), list(found.unused_columns)) == (ROWS, [header] * unused)


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("450,500,kind\n1.5,2,u\n3.5,4,v\n", [[1.5, 2], [3.5, 4]]),
        ("Spectra\nf1,2020,Kind\n1.5,2,u\n3.5,4,v\n", [[1.5, 2], [3.5, 4]]),
        ("a,b,kind\n1.5,TRUE,+\n3.5,False,-\n", [[1.5, 1], [3.5, 0]]),
        ("n,a,kind\nann,1,0.5\nbob,3,0.7\nTotal,4,1.2\n", [[1], [3]]),
        ("a,b,kind\n2,3,Mean\n1,2,u\n3,4,v\n", [[1, 2], [3, 4]]),
        ("a,kind\n1,good\n2,poor\n7,average\n", [[1], [2], [7]]),
        ("Id,kind\n0.5,u\n0.7,v\n", [[0.5], [0.7]]),
        ("Kiel, May\nBy day, dry\na;kind\n0,5;u\n1,5;v\n", [[0.5], [1.5]]),
        ("# By day, in May, 2024\na,b,kind\n1,2,u\n3,4,v\n", [[1, 2], [3, 4]]),
        ("acid,index,kind\n1,1.33,u\n2,1.5,v\n", [[1, 1.33], [2, 1.5]]),
        ("a\tkind\n1.200\tu\n3.456\tv\n", [[1.2], [3.456]]),
    ],
)
def test_an_ordinary_file_gives_its_rows(tmp_path, content, rows):
    assert rows_of(read(tmp_path, content)) == rows


@pytest.mark.parametrize("first", [",,u", "NA,NA,u", "?,?,u"])
def test_a_first_row_of_missing_values_is_no_header(tmp_path, first):
    with pytest.raises(QassayError, match="Line 2: The column 'a' has no value"):
        read(tmp_path, f"a,b,kind\n{first}\n1,2,u\n3,4,v\n", label=None)


@pytest.mark.parametrize(
    ("content", "label"),
    [
        ("0,1\n1,0\n1,1\n", None),
        ("0,1\n0.5,0.878\n1.5,0.071\n", "1"),
        ("0,1,2\n3,1,0\n2,2,1\n", "2"),
        ("0;1;2\n0,5;1,5;0\n0,7;0,2;1\n", "2"),
        ("0,1,cat\n0.5,0.2,dog\n0.7,0.3,cat\n", "cat"),
        ("ann,0,1\nbob,1,1\ncy,1,0\n", None),
    ],
)
def test_a_first_row_that_counts_and_could_be_data_is_not_dropped(tmp_path, content, label):
    with pytest.raises(QassayError, match="Line 1: This row could be data"):
        read(tmp_path, content, label)


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("labels", [[0.0, 1.0, 1.0], [0.5, 0.1, 0.7], ["u", "v", "u"]])
def test_the_numbers_that_pandas_gives_columns_are_their_names(tmp_path, labels, index):
    frame = pandas.DataFrame([[*row, label] for row, label in zip(ROWS, labels, strict=True)])
    assert rows_of(read(tmp_path, frame.to_csv(index=index), "2")) == ROWS


@pytest.mark.parametrize("label", [0, 2, np.int64(1)])
def test_a_label_counts_an_arrays_columns_as_numpy_does(label):
    array = np.arange(6.0).reshape(2, 3)
    for data in (array, pandas.DataFrame(array)):
        found = data_set(data, label)
        assert list(found.labels) == array[:, label].tolist()
        assert rows_of(found) == np.delete(array, label, 1).tolist()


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
        (ROWS, ["a", "#REF!", "b"], "Row 2 of the data has '#REF!'"),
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


def test_labels_that_were_taken_from_the_frame_are_no_feature():
    frame = pandas.DataFrame({"size": [0.5, 2.0, 3.0], "y": [1, 0, 1]})
    found = data_set(frame, frame["y"])
    assert (list(found.columns), found.label, list(found.labels)) == (["size"], "y", [1, 0, 1])
