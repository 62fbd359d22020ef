"""What `-p NAME=VALUE` sets in a script that has no `params`."""

import argparse
import ast
import math
import sys
import traceback

import pytest

from qassay_engine.errors import QassayError
from qassay_runner.scripts.overrides import Overrides


@pytest.fixture(autouse=True)
def no_arguments(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["script.py"])


def run(code, **params):
    overrides = Overrides(params)
    namespace = {"__name__": "__main__", "params": params, "math": math}
    with overrides.applied():
        exec(compile(overrides.rewrite(ast.parse(code)), "script.py", "exec"), namespace)
    return namespace.get("x"), overrides.settable


def parse(options, line="", **params):
    code = f"import argparse, json; p = argparse.ArgumentParser(); add = p.add_argument\n{options}"
    return run(f"{code}\ndef main(): return p.parse_args({line})\nx = vars(main())", **params)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("n = 4; x = 2 * n", 12),
        ("n: int = 2**2; x = n", 6),
        ("(m, n), k = (1, 4), len('a'); x = m, n, k", (1, 6, 1)),
        ("m = n = 4; x = m, n", (6, 6)),
        ("if __name__ == '__main__':\n    n = 4\n    x = n", 6),
        ("n = 2; first = n; n = 4; x = first, n", (6, 6)),
        ("n = 2\nif n:\n    n = 4\nx = n", 6),
        ("n = 4; n += 1; x = n", 7),
        ("m = 2; n = 2 * m; x = m, n", (2, 6)),
        ("n = 4\ndef f(n):\n    n += 1\n    return n\nx = f(n)", 7),
        ("n = params.get('n', 4) + 1; x = n", 7),
        ("m = params['n']; n = m + 1; x = n", 7),
        ("def f():\n    n = 4\n    return n\nx = f()", 4),
        ("n = 0\nfor _ in 'ab':\n    n += 1\nx = n", 2),
        ("n = 0\nwhile n < 2:\n    n = n + 1\nx = n", 2),
        ("n = 0\ndef f():\n    global n\n    n += 1\nf()\nx = n", 1),
    ],
)
def test_a_constant_is_set_as_if_its_line_were_edited(code, expected):
    assert run(code, n=6)[0] == expected


@pytest.mark.parametrize(
    ("old", "given", "expected"),
    [
        ("0.5", 1, 1.0),
        ("100", 1e3, 1000),
        ("(1, 2)", [3, 4], (3, 4)),
        ("[1, 2]", 3, [3]),
        ("'a'", 2, "2"),
        ("None", {"a": [True]}, {"a": [True]}),
    ],
)
def test_a_constant_keeps_its_type(old, given, expected):
    assert repr(run(f"x = {old}", x=given)[0]) == repr(expected)


def test_settable_has_small_numbers_and_no_strings():
    code = """
n, ring, token = 4, True, "SECRET"
angle, steps, sizes, names = -math.pi / 2, int(1e3), (2, 3), [1, "SECRET"]
total, history, huge, __author__ = 2 * n, [], 10**30, "A"
depth = 1
depth = 2
shots = 10
if not ring:
    shots, never = 20, 9**9**9
"""
    assert run(code, n=5, unknown=1)[1] == {
        **{"n": 5, "ring": True, "angle": -math.pi / 2, "steps": 1000, "sizes": [2, 3], "depth": 2},
        **dict.fromkeys(["token", "names", "huge", "shots"]),
    }


def test_a_given_name_is_listed_however_many_there_are():
    settable = run("\n".join(f"c{k} = {k}" for k in range(1000)), c999=1)[1]
    assert (len(settable), settable["c999"]) == (301, 1)


def test_lines_keep_their_numbers():
    with pytest.raises(ZeroDivisionError) as caught:
        run("n = (\n    4\n)\n1 / n", n=0)
    assert traceback.extract_tb(caught.tb)[-1].lineno == 4


@pytest.mark.parametrize(
    ("options", "given", "expected"),
    [
        ("add('--n-qubits', type=int, required=True)", {"n_qubits": 3}, {"n_qubits": 3}),
        ("add('-q', '--wires', dest='n', type=float)", {"q": 3}, {"n": 3.0}),
        ("add('-n', dest='a'); add('--m', dest='n')", {"n": 3}, {"a": None, "n": "3"}),
        (
            "add('a', type=int); add('b'); add('c', nargs='*')",
            {"b": 1, "a": 2},
            {"a": 2, "b": "1", "c": []},
        ),
        ("add('--n', default=4)", {"n": 6}, {"n": 6}),
        ("add('--ring', action='store_true')", {"ring": True}, {"ring": True}),
        ("add('--no-ring', dest='ring', action='store_false')", {"no-ring": True}, {"ring": False}),
        ("add('--no-ring', dest='ring', action='store_false')", {"ring": True}, {"ring": True}),
        ("add('--a', action=argparse.BooleanOptionalAction)", {"no_a": True}, {"a": False}),
        ("add('--ring', type=bool, default=True)", {"ring": False}, {"ring": False}),
        ("add('-v', action='count')", {"v": 2}, {"v": 2}),
        ("add('--n', type=int, nargs='+')", {"n": 2}, {"n": [2]}),
        ("add('--n', type=float, action='append', default=[1])", {"n": [2, 3]}, {"n": [2.0, 3.0]}),
        (
            "add('--n'); add('--m', type=json.loads)",
            {"n": [2, 3], "m": [4]},
            {"n": "2,3", "m": [4]},
        ),
        (
            "g = p.add_mutually_exclusive_group(required=True); g.add_argument('-a'); "
            "g.add_argument('-b')",
            {"b": "z"},
            {"a": None, "b": "z"},
        ),
        (
            "p.add_subparsers(required=True).add_parser('train').add_argument('n', type=int)",
            {"command": "train", "n": 3},
            {"n": 3},
        ),
    ],
)
def test_an_option_is_set_as_if_it_were_typed(options, given, expected):
    found, settable = parse(options, **given)
    assert repr(found) == repr(expected)
    assert given.keys() <= settable.keys()


def test_a_given_value_overrides_the_scripts_own_command_line():
    options = "add('--n', type=int); add('--m', type=int, required=True); add('--key', default='a')"
    found, settable = parse(options, "['--n', '1', '--m', '2']", n=3)
    assert (found["n"], settable) == (3, {"n": 3, "m": 2, "key": None})


@pytest.mark.parametrize(
    ("options", "given", "words"),
    [
        ("add('--n', required=True); add('kind', choices='ab')", {}, "-p n=VALUE -p kind=a|b."),
        ("add('--n', type=int)", {"n": 2.5}, "refuses the value of -p n"),
        ("add('--n', type=int, choices=[2, 4])", {"n": 3}, "one of 2, 4, but is 3"),
        ("add('--n', nargs=2)", {"n": 3}, "needs 2 values"),
        ("add('--ring', action='store_true')", {"ring": "no"}, "-p ring=false"),
    ],
)
def test_a_missing_or_refused_value_names_the_flag(options, given, words):
    original = argparse.ArgumentParser.parse_known_args
    with pytest.raises(QassayError) as caught:
        parse(options, **given)
    assert caught.value.code == "execution_error"
    assert words in caught.value.message
    assert argparse.ArgumentParser.parse_known_args is original
