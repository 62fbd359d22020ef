"""An observable in another tool's notation gets advice that fits it."""

from pathlib import Path

import pytest
import typer

from qassay import QassayError
from qassay_cli import options
from qassay_cli.observable_hints import hint_for, warn_of_unused_operator
from qassay_engine.observable import parse_observable


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("tfim(h=2)", "starts with `preset:`"),
        ("result.json", "--out"),
        ("0.5*ZZII + XXII", "IXZ is X1*Z0"),
        ("Z_0 Z_1", "as Z0"),
        ("Z(0) @ Z(1)", "as Z0"),
        ("0.5 [Z0 Z1]", "as Z0"),
        ("H", "nuclei_observable"),
        ("Z0 \u2212 X1", "typographic"),
        ("0.5*(Z0 + Z1)", "multiply them out"),
        ("0.5 Z0\n0.2 X1", "separate lines"),
        (__file__, "$(cat FILE)"),
    ],
)
def test_a_usual_mistake_gets_its_advice(capsys, text, words):
    with pytest.raises(QassayError) as refused:
        parse_observable(text, 4)
    with pytest.raises(typer.Exit):
        options.fail(refused.value, Path("a.py"), text, False)
    assert words in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize("text", ["Z9", "Z0Z9", "Z0 Q1", "preset:tfim(g=1)", "Z0 + " * 60])
def test_another_mistake_gets_none(text):
    assert hint_for(text) == ""


@pytest.mark.parametrize(
    ("ending", "observable", "warns"),
    [("", None, True), ("", "Z0", False), ("nuclei_observable = H", None, False)],
)
def test_an_operator_that_is_not_the_cost_is_named(tmp_path, capsys, ending, observable, warns):
    (tmp_path / "a.py").write_text(f"H = SparsePauliOp('ZZ')\n{ending}")
    warn_of_unused_operator(tmp_path / "a.py", observable)
    assert ("`nuclei_observable = H`" in capsys.readouterr().err) is warns
