"""Light cones, against a closed form and against each other."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from qassay_engine.pauli import Pauli
from qassay_engine.reduction import LightCones, light_cone
from support.engine_inputs import hea, lowered, random_circuit


def test_the_cone_of_one_qubit_under_a_cz_chain_takes_in_its_neighbours():
    cones = LightCones(lowered(hea(50, 2, rotations=("ry",))))
    _, rotations = cones.trace([Pauli(z=1 << 20)])
    assert [rotation.angle.variable for rotation in rotations] == [19, 20, 21, 50 + 20]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.integers(0, 2**32), st.lists(st.tuples(*[st.sampled_from([0, 1, 4, 96])] * 2), max_size=2)
)
def test_the_index_finds_the_same_cone_as_a_scan(seed, masks):
    circuit = lowered(random_circuit(np.random.default_rng(seed), 7, 12))
    strings = [Pauli(x, z) for x, z in masks]
    prepared, rotations = LightCones(circuit).trace(strings)
    scanned, expected = light_cone(circuit, strings)
    assert rotations == expected
    assert [state.qubits for state in prepared] == [state.qubits for state in scanned]
