"""What is read of the trainings that people write with Cirq."""

import pytest

from qassay_engine.errors import QassayError
from support.script_readings import assert_reads_its_cost, read, scratch  # noqa: F401

pytest.importorskip("cirq")

HEAD = """
import cirq, numpy as np, sympy
from scipy.optimize import minimize
a, b, c = qubits = cirq.GridQubit.rect(1, 3)
H = 0.7 * cirq.Z(a) * cirq.Z(b) - 0.4 * cirq.X(b) * cirq.Y(c) + 0.2 * cirq.X(a) - 2
def build(w):
    return cirq.Circuit(
        cirq.ry(w[0])(a), cirq.X(b) ** w[1], cirq.H(c), cirq.CZ(a, b) ** w[2], cirq.XX(b, c) ** w[3]
    )
t = sympy.symbols("t:4")
ansatz, simulator = build(t), cirq.Simulator(dtype=np.complex128)
at = lambda w: dict(zip(t, w))
places = {q: k for k, q in enumerate(qubits)}
x0 = np.array([0.1, 0.3, 0.5, 0.7])
exact = lambda w, o=H: simulator.simulate_expectation_values(build(w), o)[0].real
"""
MINIMIZE = "minimize(cost, x0, method='Nelder-Mead', options={'maxiter': 10**9})"

COSTS = {
    "numbers": "exact(w)",
    "resolver": "simulator.simulate_expectation_values(ansatz, [H], at(w))[0].real",
    "resolved": "simulator.simulate_expectation_values(cirq.resolve_parameters(ansatz, at(w)), "
    "H)[0].real",
    "state": "H.expectation_from_state_vector(simulator.simulate(ansatz, at(w))"
    ".final_state_vector, places).real",
    "each term": "sum(s.expectation_from_state_vector(cirq.final_state_vector(build(w)), "
    "places) for s in H).real",
    "other order": "H.expectation_from_state_vector(simulator.simulate(build(w), "
    "qubit_order=[c, a, b]).final_state_vector, places).real",
    "amplitudes": "abs(simulator.simulate(build(w), qubit_order=[b, c, a]).final_state_vector) "
    "** 2 @ np.arange(8) ** 2",
    "matrix": "np.vdot(v := build(w).final_state_vector(), H.matrix(qubits) @ v).real",
    "basis state": "simulator.simulate_expectation_values(build(w), H, initial_state=6)[0].real",
    "density matrix": "np.trace(cirq.DensityMatrixSimulator().simulate(build(w))"
    ".final_density_matrix @ H.matrix(qubits)).real",
}


@pytest.mark.parametrize("name", COSTS)
def test_an_exact_cost_is_the_scripts_own(name):
    response = assert_reads_its_cost(f"{HEAD}cost = lambda w: {COSTS[name]}", MINIMIZE, 1e-5)
    assert response.circuit.parameters[0] == ("t0" if "at(w)" in COSTS[name] else "w[0]")


@pytest.mark.parametrize(
    "sampled",
    [
        "1 - 2 * run(w).measurements['m'][:, 0].mean()",
        "sum(n * (1 - 2 * (k >> 1)) for k, n in run(w).histogram(key='m').items()) / 300",
        "simulator.sample_expectation_values(build(w), cirq.X(c), num_samples=300)[0][0]",
    ],
)
def test_a_mean_over_shots_is_read_as_its_exact_value(sampled):
    setup = (
        f"{HEAD}run = lambda w: simulator.run(ansatz + cirq.H(c) + cirq.measure(c, a, key='m'), "
        f"at(w), repetitions=300)\ncost = lambda w: {sampled}"
    )
    assert_reads_its_cost(setup, MINIMIZE, own="lambda w: exact(w, cirq.X(c))")


def test_noise_on_the_simulator_is_named():
    code = (
        "simulator = cirq.DensityMatrixSimulator(noise=cirq.depolarize(0.1))\nminimize(exact, x0)"
    )
    assert "noise that is set on its simulator" in read(HEAD, code).circuit.noise_model.source


GAPS = """
import cirq, sympy
circuit = cirq.Circuit(cirq.ry(sympy.Symbol("a")).on_each(cirq.LineQubit.range({}, 4)))
"""


@pytest.mark.parametrize(("first", "text"), [(1, "Z1"), (1, "X1*Z2")])
def test_an_index_that_is_also_another_qubits_own_number_is_refused(first, text):
    with pytest.raises(QassayError, match=r"cirq.LineQubit\(1\) or.*cirq.LineQubit\(2\)"):
        read(GAPS.format(first), observable=text)


@pytest.mark.parametrize(("first", "text"), [(0, "Z1"), (1, "Z0*Z1"), (1, "preset:tfim(h=1)")])
def test_an_index_with_one_meaning_is_not(first, text):
    assert read(GAPS.format(first), f"nuclei_observable = {text!r}").observable == text
