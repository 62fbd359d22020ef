"""An observable in another tool's notation gets advice that fits it."""

from pathlib import Path

import pytest
import typer

from qassay_cli.errors import exit_on_error, hint_for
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
    with pytest.raises(typer.Exit), exit_on_error(Path("a.py"), False, text):
        parse_observable(text, 4)
    assert words in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize("text", ["Z9", "Z0Z9", "Z0 Q1", "preset:tfim(g=1)", "Z0 + " * 60])
def test_another_mistake_gets_none(text):
    assert hint_for(text) == ""
