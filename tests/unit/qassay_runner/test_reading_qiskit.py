"""What is read of the trainings that people write with Qiskit and the libraries on it."""

import pytest

from support.loss_readings import assert_reads_its_loss
from support.script_readings import assert_reads_its_cost, read, refusal, scratch, weight_names  # noqa: F401

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

HEAD = """
import numpy as np, scipy.optimize
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import *
from qiskit.primitives import *
from qiskit.quantum_info import *
from scipy.optimize import minimize
H = SparsePauliOp(["III", "ZZI", "IXY", "XIX", "IIZ"], [-3.25, 0.7, -0.4, 1.1, 0.35])
D = SparsePauliOp(["ZZI", "IZZ", "IIZ"], [1.0, -2.0, 0.5])
def build(w):
    qc = QuantumCircuit(3)
    for q in range(3):
        qc.ry(w[q], q)
    qc.cx(0, 1); qc.crx(w[3], 1, 2); qc.rz(0.3, 0); qc.rxx(w[4], 0, 2)
    return qc
t = ParameterVector("t", 5)
ansatz = build(t)
x0 = np.array([0.1, 0.25, 0.4, 0.55, 0.7])
def exact(w, operator=H):
    return Statevector(build(w)).expectation_value(operator).real
"""
AER = "from qiskit_aer import AerSimulator, StatevectorSimulator, primitives as aer\n"
MINIMIZE = "minimize(cost, x0, method='COBYLA', options={'maxiter': 10**9})"

EXACT_COSTS = {
    "estimator": "lambda w: StatevectorEstimator().run([(ansatz, H, w)]).result()[0].data.evs",
    "nested lists": "lambda w: StatevectorEstimator().run([(ansatz, [H], [w])])"
    ".result()[0].data.evs[0]",
    "by name": "lambda w: StatevectorEstimator().run([(ansatz, H, dict(zip(t, w[::-1])))])"
    ".result()[0].data.evs",
    "each term": "lambda w: np.dot(H.coeffs.real, StatevectorEstimator()"
    ".run([(ansatz, list(H.paulis), w)]).result()[0].data.evs)",
    "maximized": "lambda w: 2 - 0.5 * exact(w)",
    "bound": "lambda w: Statevector(ansatz.assign_parameters(w)).expectation_value(H).real",
    "numbers": "exact",
    "scaled and shared": "lambda w: exact([2 * w[0] + 1, -w[0], w[1] - w[2], np.pi * w[3], w[4]])",
    "wrapped": "lambda w: exact(np.mod(w + 3, 4 * np.pi))",
    "squashed": "lambda w: exact([np.pi * np.tanh(w[0]), np.sin(w[1]), w[2] * w[3], w[3], w[4]])",
    "unused": "lambda w: exact([*w[:4], 0.2])",
    "evolved": "lambda w: Statevector.from_label('000').evolve(build(w)).expectation_value(H).real",
    "two steps": "lambda w: Statevector(build(w)).evolve(build(w)).expectation_value(H).real",
    "some qubits": "lambda w: Statevector(build(w)).expectation_value(Pauli('XZ'), [2, 0]).real",
    "density matrix": "lambda w: DensityMatrix(build(w)).expectation_value(H).real",
    "matrix": "lambda w: np.vdot(v := Statevector(build(w)).data, H.to_matrix() @ v).real",
    "fidelity": "lambda w: 1 - state_fidelity(Statevector(build(w)), random_statevector(8, 1))",
    "probability": "lambda w: -Statevector(build(w)).probabilities([2, 0])[1]",
    "amplitudes": "lambda w: abs(Statevector(build(w)).data) ** 2 @ np.arange(8) ** 2",
    "dict": "lambda w: Statevector(build(w)).probabilities_dict().get('011', 0)",
    "Aer": "lambda w: aer.EstimatorV2().run([(ansatz.decompose('crx'), H, w)])"
    ".result()[0].data.evs",
    "Aer's state": "lambda w: StatevectorSimulator().run(transpile(build(w), "
    "StatevectorSimulator()))"
    ".result().get_statevector().expectation_value(H).real",
}


@pytest.mark.parametrize("name", EXACT_COSTS)
def test_an_exact_cost_is_the_scripts_own(name):
    response = assert_reads_its_cost(f"{HEAD}{AER}cost = {EXACT_COSTS[name]}", MINIMIZE)
    assert not response.premises
    assert response.evidence[0].detail.endswith(
        "equals the script's own function at random weights"
    )


# Aer does not bind the parameter of a CRX, so it would compute another cost than the one written.
SAMPLED = """
ansatz = ansatz.decompose("crx")
def measured(w):
    qc = build(w).decompose("crx"); qc.measure_all(); return qc
def mean(counts):
    z = lambda bits, q: 1 - 2 * int(bits[::-1][q])
    energy = lambda b: z(b, 2) * z(b, 1) - 2 * z(b, 1) * z(b, 0) + 0.5 * z(b, 0)
    return sum(n * energy(bits) for bits, n in counts.items()) / sum(counts.values())
simulator = AerSimulator()
"""
SAMPLED_COSTS = {
    "sampler": "mean(StatevectorSampler().run([(measured(t), w)])"
    ".result()[0].data.meas.get_counts())",
    "bit array": "aer.SamplerV2().run([measured(w)])"
    ".result()[0].data.meas.expectation_values(D).real",
    "backend": "mean(simulator.run(transpile(measured(w), simulator), shots=500).result()"
    ".get_counts())",
    "binds": "mean(simulator.run(measured(t), parameter_binds=[{p: [v] for p, v in zip(t, w)}])"
    ".result().get_counts())",
    "state": "mean(Statevector(build(w)).sample_counts(2000))",
    "backend's estimator": "BackendEstimatorV2(backend=simulator).run([(ansatz, D, w)])"
    ".result()[0].data.evs",
    "version 1": "aer.Estimator().run([ansatz], [D], [w]).result().values[0]",
    "its sampler": "mean(aer.Sampler().run(measured(t), w).result()"
    ".quasi_dists[0].binary_probabilities())",
}


@pytest.mark.parametrize("name", SAMPLED_COSTS)
def test_a_mean_over_shots_is_read_as_its_exact_value(name):
    setup = f"{HEAD}{AER}{SAMPLED}cost = lambda w: {SAMPLED_COSTS[name]}"
    assert_reads_its_cost(setup, MINIMIZE, own="lambda w: exact(w, D)")


def test_terms_that_are_measured_in_bases_of_their_own_make_one_observable():
    setup = """
def term(w, label):
    qc = build(w)
    for q, letter in enumerate(label[::-1]):
        if letter == "Y": qc.sdg(q)
        if letter in "XY": qc.h(q)
    qc.measure_all()
    counts = AerSimulator().run(qc, shots=4000).result().get_counts()
    sign = lambda bits: (-1) ** sum(b == "1" and l != "I" for b, l in zip(bits, label))
    return sum(n * sign(bits) for bits, n in counts.items()) / 4000
def cost(w):
    return sum(c.real * term(w, label) for label, c in H.to_list())
"""
    response = assert_reads_its_cost(HEAD + AER + setup, MINIMIZE, own="exact")
    assert len(response.circuit.instructions) == 7 + 4  # The ansatz, a barrier and measurements.


def test_a_change_of_basis_need_not_be_a_clifford():
    setup = """
def turned(w, angle):
    qc = build(w); qc.ry(angle, 1); qc.cx(1, 2)
    return Statevector(qc).expectation_value(Pauli("ZIZ")).real
cost = lambda w: turned(w, 0.4) - 2 * turned(w, -1.3)
"""
    assert_reads_its_cost(HEAD + setup, MINIMIZE)


def test_a_script_may_look_up_each_outcome_by_name():
    setup = """
def cost(w):
    qc = QuantumCircuit(3, 1).compose(build(w)); qc.measure(2, 0)
    counts = AerSimulator().run(qc, shots=1000).result().get_counts()
    return (counts["0"] - counts["1"]) / 1000
"""
    assert_reads_its_cost(HEAD + AER + setup, MINIMIZE, own="lambda w: exact(w, Pauli('ZII'))")


def test_qaoa_on_counts_is_read_at_a_width_that_cannot_be_simulated():
    response = read(
        HEAD + AER,
        """
        n = 40
        def cost(w):
            qc = QuantumCircuit(n); qc.h(range(n))
            for q in range(n): qc.rzz(2 * w[0], q, (q + 1) % n)
            qc.rx(2 * w[1], range(n)); qc.measure_all()
            counts = AerSimulator().run(qc, shots=100).result().get_counts()
            cut = lambda bits: sum(bits[q] != bits[q - 1] for q in range(n))
            return -sum(count * cut(bits) for bits, count in counts.items()) / 100
        minimize(cost, [0.1, 0.2])
        """,
    )
    constant, *terms = response.observable.split(" + ")
    assert constant == "-20"
    assert set(terms) == {"0.5*Z0*Z39", *(f"0.5*Z{q}*Z{q + 1}" for q in range(39))}


@pytest.mark.parametrize("width", [5, 7])
@pytest.mark.parametrize("kind", ["chain", "overlap"])
def test_a_cost_on_the_amplitudes_of_more_qubits(width, kind):
    setup = f"""
n = {width}
wide = real_amplitudes(n, reps=1); wide.s(0)
x0 = np.linspace(0.1, 1, 2 * n)
M = SparsePauliOp.from_sparse_list([("XY", [q, q + 1], q + 1) for q in range(n - 1)], n).to_matrix()
if {kind!r} == "overlap":
    target = np.zeros(2**n, complex); target[[1, 2, -1]] = 0.6, 0.48j, -0.64
    M = np.eye(2**n) - np.outer(target, target.conj())
def cost(w):
    state = Statevector(wide.assign_parameters(w)).data
    return (state.conj() @ M @ state).real
"""
    assert_reads_its_cost(HEAD + setup, MINIMIZE)


@pytest.mark.parametrize(
    "training",
    [
        "minimize(lambda w, scale: (scale * exact(w), None), x0, args=(1,), jac=True)",
        "scipy.optimize.basinhopping(exact, x0, niter=10**9)",
        "scipy.optimize.fmin_cobyla(exact, x0, [], maxfun=10**9)",
        "scipy.optimize.differential_evolution(exact, [(x - 1, x + 1) for x in x0])",
        "minimize(lambda d: minimize(exact, x0).fun + d[0] ** 2, [1.0])",
        "minimize(lambda v: sum(v**2), [1.0]); minimize(exact, x0); minimize(abs, [2.0])",
    ],
)
def test_each_of_scipys_minimizers_shows_the_cost(training):
    assert_reads_its_cost(HEAD, training, own="exact")


def test_a_classical_minimization_is_not_cut_short():
    code = "angle = minimize(lambda v: (v[0] - 0.75) ** 2, [0.0]).x[0]\nansatz.rx(angle, 0)"
    last = read(HEAD, code).circuit.instructions[-1]
    assert last.angles[0].constant == pytest.approx(0.75, abs=1e-5)


def test_parameters_keep_their_names_and_order_and_data_its_values():
    response = assert_reads_its_cost(
        HEAD
        + """
x0 = x0[:3]
def cost(w):
    values = [w[2], 0.9, w[0], 1.7, w[1]]
    return StatevectorEstimator().run([(ansatz, H, values)]).result()[0].data.evs
""",
        MINIMIZE,
    )
    assert (response.circuit_variable, weight_names(response)) == (
        "ansatz",
        ["t[0]", "t[2]", "t[4]"],
    )
    assert [(one.name, one.value) for one in response.inputs] == [("t[1]", 0.9), ("t[3]", 1.7)]
    assert response.starting_point == [0.4, 0.1, 0.25]
    assert [item.line for item in response.circuit.instructions] == [13] * 3 + [14] * 4


def test_the_formulas_of_a_bound_circuit_are_kept():
    setup = """
curved = build([t[0].sin() * t[1], t[1] ** 2, t[2].cos() + t[0], t[3], t[4].arctan()])
cost = lambda w: Statevector(curved.assign_parameters(w)).expectation_value(H).real
"""
    assert_reads_its_cost(HEAD + setup, MINIMIZE)


def test_a_circuit_that_is_an_attribute_or_whose_name_is_reused():
    training = """
class Solver:
    def __init__(self):
        self.circuit = ansatz
    def energy(self, w):
        return StatevectorEstimator().run([(self.circuit, H, w)]).result()[0].data.evs
minimize(Solver().energy, x0)
ansatz, H = efficient_su2(4), SparsePauliOp("ZZZZ")
"""
    assert_reads_its_cost(HEAD, training, own="exact")


@pytest.mark.parametrize(
    ("solver", "operator"),
    [
        ("VQE(StatevectorEstimator(), ansatz, SPSA(10**9), initial_point=x0)", "H"),
        ("VQE(StatevectorEstimator(), ansatz, COBYLA(10**9), initial_point=x0)", "H"),
        ("SamplingVQE(StatevectorSampler(), ansatz, ADAM(10**9), initial_point=x0)", "D"),
    ],
)
def test_the_solvers_of_qiskit_algorithms(solver, operator):
    pytest.importorskip("qiskit_algorithms")
    training = (
        "from qiskit_algorithms import *; from qiskit_algorithms.optimizers import *\n"
        f"result = {solver}.compute_minimum_eigenvalue({operator})\nassert "
        "result.optimal_parameters"
    )
    response = assert_reads_its_cost(HEAD, training, own=f"lambda w: exact(w, {operator})")
    assert not response.assumptions


def test_of_excited_states_only_the_first_training_is_the_scripts_own():
    pytest.importorskip("qiskit_algorithms")
    training = """
        from qiskit_algorithms import VQD, optimizers, state_fidelities
        overlap = state_fidelities.ComputeUncompute(StatevectorSampler())
        solver = VQD(StatevectorEstimator(), overlap, ansatz, optimizers.SLSQP(), initial_point=x0)
        solver.compute_eigenvalues(H)
    """
    response = assert_reads_its_cost(HEAD, training, own="exact")
    assert "training 1 of the script's 2" in response.premises[0]


@pytest.mark.parametrize(
    "cost",
    [
        "(exact(w) + 3) ** 2",
        "abs(exact(w, D))",
        "exact(w, D) * exact(w)",
        "-np.log(Statevector(build(w)).probabilities()[0])",
        "exact(w) + 0.01 * w @ w",
        "exact(w) + exact(w + 1)",
    ],
)
def test_a_smooth_cost_that_is_no_mean_of_one_observable_is_read_as_a_loss(cost):
    assert_reads_its_loss(f"{HEAD}cost = lambda w: {cost}", MINIMIZE)


@pytest.mark.parametrize(
    ("cost", "words"),
    [
        ("-abs(Statevector(build(w)).data[0])", "reads amplitudes"),
        ("max(Statevector(build(w)).sample_counts(100).values())", "smooth formula"),
        ("exact(w) + np.random.normal()", "random numbers"),
        ("exact(w, H * np.cos(w[0]))", "observable that changes"),
        ("abs(np.trace(Operator(build(w)).data))", "whole matrix"),
        ("exact(np.round(w))", "formula that cannot be followed"),
        ("exact(w) * 0 + 1", "not seen to depend"),
    ],
)
def test_a_cost_that_is_no_mean_of_one_observable_is_refused_by_name(cost, words):
    message = refusal(HEAD, f"minimize(lambda w: {cost}, x0)")
    assert words in message
    assert "(see line 21)" in message


def test_a_reading_that_the_scripts_own_simulator_contradicts_is_refused():
    code = """
        class Damped(StatevectorEstimator):
            def _run_pub(self, pub):
                result = super()._run_pub(pub)
                result.data.evs[...] *= 0.9
                return result
        minimize(lambda w: Damped().run([(ansatz, D, w)]).result()[0].data.evs, x0)
    """
    assert "its simulator may add noise" in refusal(HEAD, code)


def test_probabilities_that_are_rounded_still_agree():
    cost = "cost = lambda w: Statevector(build(w)).probabilities(decimals=4) @ np.arange(8.0)"
    response = assert_reads_its_cost(HEAD + cost, MINIMIZE, tolerance=0.01)
    assert response.evidence[0].detail.endswith("within 1%")


def test_cvar_is_refused_although_each_outcome_alone_gives_its_energy():
    pytest.importorskip("qiskit_algorithms")
    training = """
        from qiskit_algorithms import QAOA, optimizers
        solver = QAOA(StatevectorSampler(), optimizers.COBYLA(), aggregation=0.9)
        solver.compute_minimum_eigenvalue(D)
    """
    assert "CVaR" in refusal(HEAD, training)


def test_a_networks_circuit_is_kept_if_an_observable_replaces_its_loss():
    pytest.importorskip("qiskit_machine_learning")
    response = read(
        HEAD,
        """
        from qiskit_machine_learning.algorithms import VQC
        model = VQC(feature_map=zz_feature_map(2), ansatz=real_amplitudes(2, reps=1))
        model.fit(np.array([[0.1, 0.2], [1.5, 0.7], [0.9, 2.0]]), np.array([0, 1, 1]))
        """,
        observable="Z0",
    )
    assert "loss" in response.cost_refusal
    assert (len(weight_names(response)), [one.value for one in response.inputs]) == (4, [0.9, 2.0])


@pytest.mark.parametrize(
    ("estimator", "words"),
    [
        ("aer.EstimatorV2(options={'backend_options': {'noise_model': model}})", "Aer noise model"),
        ("aer.EstimatorV2(options={'run_options': {'noise_model': model}})", "Aer noise model"),
        ("aer.EstimatorV2.from_backend(FakeManilaV2())", "Aer noise model"),
        ("BackendEstimatorV2(backend=FakeManilaV2())", "device fake_manila"),
        ("aer.EstimatorV2(options={'backend_options': {'noise_model': NoiseModel()}})", ""),
    ],
)
def test_noise_on_the_estimator_is_named(estimator, words):
    response = read(
        HEAD + AER,
        f"""
        from qiskit_aer.noise import NoiseModel, depolarizing_error
        from qiskit_ibm_runtime.fake_provider import FakeManilaV2
        model = NoiseModel(); model.add_all_qubit_quantum_error(depolarizing_error(0.1, 2), "cx")
        estimator = {estimator}
        minimize(lambda w: estimator.run([(ansatz, H, w)]).result()[0].data.evs, x0)
        """,
    )
    assert words in response.circuit.noise_model.source
    assert bool(response.circuit.noise_model.gate_errors) == bool(words)


def test_a_training_on_an_ibm_account_is_read_on_a_fake_device():
    response = read(
        HEAD,
        """
        from qiskit_ibm_runtime import EstimatorV2, QiskitRuntimeService, Session
        backend = QiskitRuntimeService().backend("ibm_manila")
        isa = transpile(ansatz, backend, initial_layout=[2, 3, 4], seed_transpiler=1)
        with Session(backend=backend) as session:
            estimator = EstimatorV2(mode=session)
            pub = lambda w: [(isa, Pauli("IIZ").apply_layout(isa.layout), w)]
            minimize(lambda w: estimator.run(pub(w)).result()[0].data.evs, x0)
        last = isa.layout.final_index_layout()[0]
        assert last in (2, 3, 4)
        """,
    )
    assert response.observable in ("Z2", "Z3", "Z4")
    assert (response.circuit.qubit_count, response.noise_refusal) == (5, "")
    assert response.premises == ["without the noise that the script would meet on hardware"]
    assert sorted(response.assumptions) == [
        "The hardware's noise is left out. Name noise with --noise.",
        "The script asks an IBM account for ibm_manila, and was given fake_manila.",
    ]
