"""A point's file gives the clean file's values, or the cause why not."""

import io
import json

import numpy as np
import pytest

from qassay import QassayError
from qassay.files.points import read_point


def read(tmp_path, content, name="point.txt"):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_point(tmp_path / name)


@pytest.mark.parametrize(
    "text",
    [
        "0.15\n1.25\n",
        "0.15,1.25",
        "[0.15, 1.25]",
        "\ufeff0.15\t1.25\r\n\r\n",
        "0.15;1.25",
        "0,15;1,25\n",
        '"0,15"\n"1,25"\n',
        "0,15;\n1,25;\n",
        "Trained angles\n\nvalue\n0.15\n,\n1.25\n",
        "(0.15, 1.25)",
        "array([0.15,\n  1.25])",
        "0.3 / 2\n1.25\n",
        "Run 2\n0.15\n1.25\n",
        "Best angles\n0.15 1.25\n",
        "# angles\n1.5e-1 # first\n125e-2\n",
    ],
)
def test_values_in_order(tmp_path, text):
    assert read(tmp_path, text) == [0.15, 1.25]


@pytest.mark.parametrize(
    "text",
    [
        "gamma,w[0,1]\n0.15,1.25\n",
        "Angles\nname;value\ngamma;0,15\nw[0,1];1,25\n",
        "gamma = 0.15\nw[0,1]: 1.25\n",
    ],
)
def test_values_by_name(tmp_path, text):
    assert read(tmp_path, text) == {"gamma": [0.15], "w[0,1]": [1.25]}


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("0, 15\n1, 25\n", None),
        ("3, 15\n1, 25\n", [3, 15, 1, 25]),
        ("0,1,2\n", [0, 1, 2]),
        ("3,1\n0.5,2\n", [3, 1, 0.5, 2]),
        ("0.0,0.5\n1.0,0.25\n", [0, 0.5, 1, 0.25]),
    ],
)
def test_commas_that_can_only_separate(tmp_path, text, values):
    if values:
        assert read(tmp_path, text) == values
    else:
        with pytest.raises(QassayError, match="could number the rows"):
            read(tmp_path, text)


def saved(save, value):
    save(stream := io.BytesIO(), value)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("p.txt", "0,15\n1,25\n", "ambiguous. On line 1, 0,15 could be"),
        ("p.txt", "Angles\n2\n-1,5e-3\t0,2\n", "ambiguous. On line 3"),
        ("p.csv", ",0\n0,0.15\n1,1.25\n", "could number the rows"),
        ("p.csv", "step,value\n1,0.15\n2,1.25\n", "could number the rows"),
        ("p.txt", "0.1\nsee above\n0.2\n", "line 2 is 'see above'"),
        ("p.csv", "n/a,0.1\n0.2,0.3\n", "line 1 is 'n/a,0.1'"),
        ("p.csv", ",0.1\n0.2,0.3\n", "value is missing"),
        ("p.csv", "theta [rad]\n0,15\n2,25\n", "ambiguous. On line 2"),
        ("p.csv", "Run 1.2\n0,15\n0,25\n", "ambiguous. On line 2"),
        ("p.csv", "\N{MINUS SIGN}0,15\n", "ambiguous. On line 1"),
        ("p.csv", "0,5*pi\n0,25*pi\n", "ambiguous. On line 1"),
        ("p.csv", "0,1\n0.15,1.25\n", "number the columns"),
        ("p.csv", "0.1x\n0.2\n", "line 1 is '0.1x'"),
        ("p.csv", "NA\n0.2\n", "line 1 is 'NA'"),
        ("p.csv", "O.1\n0.2\n", "a title or two values"),
        ("p.csv", "0.1,,0.3\n", "value is missing"),
        ("p.csv", "a,b\n,0.3\n", "2 names"),
        ("p.csv", "0.1,(0.3)\n", "negative"),
        ("p.txt", "0.1\nnan\n", "finite"),
        ("p.txt", "a,0.1\nb,0.2\na,0.3\n", "names 'a' twice"),
        ("p.txt", "only words\n", "no row of numbers"),
        ("p.txt", " \n", "empty"),
        ("p.txt", "0.1 0.2".encode("utf-16"), "not UTF-8"),
        ("p.json", "[0.1, 0.2,]", "not JSON.*line 1 column"),
        ("p.json", "[" * 100_000, "nested"),
        ("p.json", json.dumps({"format_version": 1, "results": {}}), "no training"),
        ("p.json", json.dumps({"format_version": 1, "type": "comparison"}), "compares several"),
        ("p.npy", saved(np.save, np.array([{}])), "Object arrays"),
        ("p.npy", saved(np.save, np.zeros(4))[:-9], "EOF"),
        ("p.npz", saved(np.savez, np.zeros(4)), "archive"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_the_cause_is_named(tmp_path, name, content, cause):
    with pytest.raises(QassayError, match=cause) as refusal:
        read(tmp_path, content, name)
    assert name in refusal.value.message
