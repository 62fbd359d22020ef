import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit.quantum_info import SparsePauliOp

from qassay_engine.errors import QassayError
from qassay_engine.observable import format_observable, parse_observable
from qassay_engine.pauli import Pauli
from support.statevector_oracles import pauli_matrix


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        ("-z1 z0 -.5*X0", "-Z0*Z1 - 0.5*X0"),
        ("+ 2Z0Z1 + 1e-3 * y2\n", "2*Z0*Z1 + 0.001*Y2"),
        ("Z0 + X1 - Z0 + 3", "X1 + 3"),
        ("X0 Y0 X1 Y1", "-Z0*Z1"),
        ("I0 + 11*Z0 + 1*Z1", "1 + 11*Z0 + Z1"),
        (" PRESET:Global_Z ", "Z0*Z1*Z2"),
        ("preset:zz_chain", "Z0*Z1 + Z1*Z2"),
        ("preset:Heisenberg", "X0*X1 + Y0*Y1 + Z0*Z1 + X1*X2 + Y1*Y2 + Z1*Z2"),
        ("preset:heisenberg( delta = 0 )", "X0*X1 + Y0*Y1 + X1*X2 + Y1*Y2"),
        ("preset:tfim( h = -.5 )", "-Z0*Z1 - Z1*Z2 + 0.5*X0 + 0.5*X1 + 0.5*X2"),
        ("preset:tfim(h=0)", "-Z0*Z1 - Z1*Z2"),
    ],
)
def test_canonical_text(text, canonical):
    assert format_observable(parse_observable(text, 3)) == canonical


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("Z0 Q1", 3),
        ("Z0 +", 4),
        ("Z0 + X3", 6),
        ("Z0000001", 1),
        ("Z0* + X1", 4),
        ("Z0 - X1 Y1", 5),
        ("Z 0", 1),
        ("Z0 2", 3),
        ("Z0 + - X1", 5),
        ("(Z0)", 0),
        ("Z٣", 1),
        ("preset:local", 7),
        ("preset:tfim(h=x)", 7),
        ("preset:tfim(h=1e999)", 7),
        ("preset:local_z(h=1)", 7),
        ("preset:heisenberg(h=1)", 7),
        ("preset:tfim(delta=1)", 7),
        ("Z0 - Z0", 0),
        ("1e999 Z0", 0),
    ],
)
def test_a_fault_names_its_column(text, column):
    with pytest.raises(QassayError) as refusal:
        parse_observable(text, 3)
    assert (refusal.value.code, refusal.value.column) == ("invalid_observable", column)


COEFFICIENTS = st.floats(1e-30, 1e30).flatmap(lambda c: st.sampled_from([c, -c]))


@settings(derandomize=True)
@given(
    st.dictionaries(
        st.builds(Pauli, st.integers(0, 63), st.integers(0, 63)), COEFFICIENTS, min_size=1
    )
)
def test_canonical_text_reads_back_exactly(observable):
    assert list(parse_observable(format_observable(observable), 6).items()) == list(
        observable.items()
    )


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("IXYZ"), st.integers(0, 1)), min_size=1, max_size=6))
def test_factors_multiply_as_matrices_do(factors):
    product = np.eye(4)
    for letter, qubit in factors:
        product = product @ SparsePauliOp.from_sparse_list([(letter, [qubit], 1)], 2).to_matrix()
    text = " ".join(f"{letter}{qubit}" for letter, qubit in factors)
    if np.allclose(product, product.conj().T):
        [(pauli, coefficient)] = parse_observable(text, 2).items()
        np.testing.assert_allclose(coefficient * pauli_matrix(pauli, 2), product)
    else:
        with pytest.raises(QassayError, match="imaginary"):
            parse_observable(text, 2)
