"""Long OpenQASM files of one call a line, as exporters write them."""

import random

import pytest

from qassay_engine.errors import QassayError
from qassay_frontends.qasm import budget, syntax
from qassay_frontends.qasm.program import read_program

HEAD = (
    "OPENQASM 3.0; input float t; qubit[3] q; qubit r; int k = 0; gate g(a) b { rx(a + k) b; h b; }"
)
HEAD += "def step() -> int { k += 1; return k; }\n"
CALLS = [
    *("h q[0];", "h q;", "cx q[0], q[1];", "cx q[0],r ;", "cx r, q;", "swap q[0], q[1];"),
    *("rz(0.25) q[0];", "rz(-1.5e-3)q[0];", "u(t, pi / 2, -k,) r;", "g(2 * t) q[0];", "sx() r;"),
    *("k += 1;", "rx(k) q[0];", "x q[k % 3];", "{ let r = q[2]; h r; }", "h r;", "gphase(0.5) r;"),
    *(
        "if (k > 1) h r;",
        "rx(1 /* 2 */) r;",
        "barrier q[0], q[1];",
        "inv @ s q[0];",
        "g(step()) r;",
    ),
]
GAPS = ["\n", " ", "\r\n\n", " // h q;\n", " /* h q;\n */ ", "\n@note h q;\n"]


@pytest.mark.parametrize("seed", range(5))
def test_whole_calls_are_read_as_their_tokens_are(seed):
    rng = random.Random(seed)
    pieces = [(rng.choice(CALLS), rng.choice(GAPS)) for _ in range(200)]
    quick = HEAD + "".join(call + gap for call, gap in pieces)
    # With a comment inside it, each call goes to the general parser and shares nothing.
    general = HEAD + "".join(call.replace(";", "/**/;") + gap for call, gap in pieces)
    assert read_program(quick).circuit == read_program(general).circuit


@pytest.mark.parametrize("call", ["cx q[0];", "rx q[0];", "rx(1,,2) q[0];", "rx(1 +) q[0];"])
def test_a_fault_is_found_beside_a_call_on_the_same_qubits(call):
    with pytest.raises(QassayError) as caught:
        read_program(f"{HEAD}h q[0];\n{call}")
    assert caught.value.line == 3


def test_only_unrolling_can_pass_the_limit_on_work(monkeypatch):
    monkeypatch.setattr(budget, "_BASE_WORK", 100)
    files = {"long.inc": b"g(t) q[1];\n" * 1000}
    code = HEAD + "g(t) q[0];\n" * 1000 + 'include "long.inc";'
    assert len(read_program(code, files).circuit.instructions) == 2000
    with pytest.raises(QassayError, match="Unrolled"):
        read_program(HEAD + "for int i in [1:1000] g(t) q[0];")


def test_an_included_file_may_be_long():
    files = {"long.inc": b"h r; //" + b"." * 2_000_000}
    assert len(read_program(HEAD + 'include "long.inc";', files).circuit.instructions) == 1


def test_too_many_gates_are_refused_before_the_rest_is_parsed(monkeypatch):
    monkeypatch.setattr(syntax, "MAX_GATES", 10)
    with pytest.raises(QassayError, match="operations"):
        read_program(HEAD + "h r;\n" * 11 + "???")
