"""Qiskit's parameter expressions keep their values, and its operators become text."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit.circuit import (
    Parameter,
    ParameterVector,
)
from qiskit.circuit import library as lib
from qiskit.quantum_info import (
    Pauli,
    SparseObservable,
    SparsePauliOp,
)

from qassay_engine.errors import QassayError
from qassay_frontends import observable_to_text
from qassay_frontends.qiskit.circuits import circuit_to_proto
from support.circuit_matrices import angle_value, node_values
from support.qiskit_inputs import holding, refusal

a, b, c = (Parameter(name) for name in "abc")
UNARY = ["sin", "cos", "tan", "arctan", "exp", "abs", "sign", "conjugate"]
expressions = st.recursive(
    st.sampled_from([a, b, c]),
    lambda inner: st.one_of(
        st.builds(lambda x, name: getattr(x.sin(), name)(), inner, st.sampled_from(UNARY)),
        st.builds(
            lambda x, y, function: function(x, y),
            inner,
            inner,
            st.sampled_from(
                [
                    lambda x, y: x + y,
                    lambda x, y: x - y,
                    lambda x, y: x * y,
                    lambda x, y: x / (2 + y.cos()),
                    lambda x, y: (x.cos() + 2) / y.cos().exp(),
                    lambda x, y: x.abs().exp().arctan() ** y.sin(),
                    lambda x, y: 1.5 - x + 3 / (1 + y**2),
                    lambda x, y: 2 ** x.sin() - (y.cos() / 2).arccos(),
                    lambda x, y: (x.sin() / 3).arcsin() * (2 + y.sin()).log(),
                    lambda x, y: (1 + 0j) * x - (y + x - x),
                ]
            ),
        ),
    ),
    max_leaves=6,
)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(expressions)
def test_expressions_keep_their_value(expression):
    circuit = holding(lib.UGate(expression, a + b, c))
    values = [0.37, -1.21, 2.53]
    message = circuit_to_proto(circuit)
    found = angle_value(message.instructions[0].angles[0], node_values(message, values))
    assert found == pytest.approx(expression.bind_all(dict(zip([a, b, c], values, strict=True))))


def test_a_sum_longer_than_the_recursion_limit_is_read_and_shared():
    terms = [Parameter(f"p{index}") for index in range(1200)]
    message = circuit_to_proto(holding(lib.RGate(sum(terms), sum(terms))))
    first, second = message.instructions[0].angles
    assert first == second
    assert angle_value(first, node_values(message, range(1200))) == sum(range(1200))


@pytest.mark.parametrize("angle", [1j * a, float("nan"), float("inf")])
def test_an_angle_that_is_not_real_and_finite_is_refused_at_its_line(angle):
    error = refusal(holding(lib.RXGate(angle)), [7])
    assert error.line == 7
    assert "real and finite" in error.message


@pytest.mark.parametrize(
    ("operator", "text"),
    [
        ("  Z0 + X1\n", "Z0 + X1"),
        (Pauli("-XIY"), "-Y0*X2"),
        (SparsePauliOp(["ZI", "II", "ZI"], [1 + 1j, 0.25, 1e-17j + 2 - 1j]), "3*Z1 + 0.25"),
        (SparsePauliOp.from_sparse_list([("XZ", [0, 126], 1 + 1e-16j)], 127), "X0*Z126"),
        (SparseObservable("X1"), "0.5*X1 - 0.5*Z0*X1"),
    ],
)
def test_observables_become_canonical_text(operator, text):
    assert observable_to_text(operator) == text


@pytest.mark.parametrize(
    "operator",
    [
        Pauli("iX"),
        SparsePauliOp(["Z", "Z"], [1, -1]),
        SparsePauliOp(["Z"], np.array(ParameterVector("w", 1).params)),
        SparsePauliOp(["Z"], [np.nan]),
        SparseObservable("0" * 40),
        [Pauli("Z")],
    ],
)
def test_bad_observables_are_refused_at_column_zero(operator):
    with pytest.raises(QassayError) as caught:
        observable_to_text(operator)
    assert (caught.value.code, caught.value.column) == ("invalid_observable", 0)
