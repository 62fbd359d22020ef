"""The YAML of a config or a conjecture."""

import pytest

from qassay import QassayError
from qassay.files.documents import read_document


def read(tmp_path, text):
    (tmp_path / "config.yaml").write_text(text)
    return read_document(tmp_path / "config.yaml")


def test_exponents_are_numbers_and_aliases_are_expanded(tmp_path):
    assert read(tmp_path, "a: &rate 1e-3\nb: *rate") == {"a": 0.001, "b": 0.001}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a: 1\na: 2", "config.yaml as YAML: line 2: duplicate key 'a'"),
        ("a: 1\nb: @c", "line 2"),
        ("a: &a [*a]", "must follow all of what it names"),
        (
            "k0: &k0 x\n" + "".join(f"k{n + 1}: &k{n + 1} [*k{n}, *k{n}]\n" for n in range(30)),
            "aliases expand",
        ),
    ],
    ids=["repeated key", "syntax", "alias in itself", "alias bomb"],
)
def test_a_fault_is_named(tmp_path, text, words):
    with pytest.raises(QassayError, match=words) as refused:
        read(tmp_path, text)
    assert refused.value.code == "invalid_request"
