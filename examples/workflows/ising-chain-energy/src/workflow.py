"""The lowest energy of H = -sum of J_i Z_i Z_(i+1) - sum of h_i X_i. Spin i is qubit i."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp, Statevector
from scipy.optimize import minimize

from qsolve import Context, Estimate, InvalidSolution, Outcome, Workflow, WorkflowError

from .readout import correct


class IsingChainEnergy(Workflow):
    """Only the mean field has a solution to recheck: each spin's angle from Z towards X."""

    def __init__(self, input: dict, params: dict) -> None:
        super().__init__(input, params)
        self.couplings = np.array(input["couplings"], dtype=float)
        self.fields = np.array(input["fields"], dtype=float)
        if len(self.couplings) != self.size() - 1:
            raise WorkflowError(f"Give {self.size() - 1} couplings for {self.size()} fields.")
        self.scale = max(np.abs(self.couplings).max(), self.fields.max())

    def size(self) -> int:
        return len(self.fields)

    def evaluate(self, solution: list[float]) -> float:
        if len(solution) != self.size():
            raise InvalidSolution(f"A solution lists {self.size()} angles.")
        z, x = np.cos(solution), np.sin(solution)
        return float(-self.couplings @ (z[:-1] * z[1:]) - self.fields @ x)

    def answer(self, outcome: Outcome) -> dict:
        return {"energy": outcome.objective, "standard_error": outcome.stderr}

    def estimate(self, target: str) -> Estimate:
        shots = 2 * self.params["shots"]
        return Estimate(qubits=self.size(), circuits_on_target=2, shots_on_target=shots)

    def quantum(self, ctx: Context) -> Outcome:
        angles, noiseless_energy = self._train(ctx)
        in_z, in_x = self._circuit(angles), self._circuit(angles)
        in_x.h(in_x.qubits)
        circuits = [circuit.measure_all(inplace=False) for circuit in (in_z, in_x)]
        results = ctx.sampler.run(circuits, shots=self.params["shots"]).result()

        # One basis measures every coupling's term, and the other every field's.
        spins = 1 - 2 * (np.arange(2 ** self.size())[:, None] >> np.arange(self.size()) & 1)
        parts = -(spins[:, :-1] * spins[:, 1:]) @ self.couplings, -spins @ self.fields
        energy = variance = 0.0
        for result, values in zip(results, parts, strict=True):
            [sent] = result.metadata["qsolve"]
            # These belong to the physical qubits that this circuit ended on. Simulators give none.
            errors = sent.get("readout") if self.params["correct_readout"] else None
            counts = result.data.meas.get_counts()
            measured = correct(counts, errors or [[0, 0]] * self.size(), values)
            energy += measured.mean
            variance += measured.variance
            if errors:
                ctx.report_mitigation(
                    circuits=[sent["dispatch"]],
                    distribution=measured.distribution,
                    methods=["readout inversion"],
                )
        details = {"angles": angles, "noiseless_energy": noiseless_energy}
        return Outcome(None, energy, stderr=variance**0.5, details=details)

    def reference(self, ctx: Context) -> Outcome:
        return Outcome(None, float(np.linalg.eigvalsh(self._hamiltonian().to_matrix().real)[0]))

    def classical_mean_field(self, ctx: Context) -> Outcome:
        # Each spin starts leaning the way that its coupling to the one before prefers.
        leanings = np.cumprod([1, *np.where(self.couplings < 0, -1, 1)])
        best = minimize(lambda angles: self.evaluate(angles) / self.scale, np.pi / 2 - leanings)
        return Outcome(best.x.tolist(), self.evaluate(best.x))

    def _hamiltonian(self) -> SparsePauliOp:
        terms = [("ZZ", [i, i + 1], -coupling) for i, coupling in enumerate(self.couplings)]
        terms += [("X", [i], -field) for i, field in enumerate(self.fields)]
        return SparsePauliOp.from_sparse_list(terms, self.size())

    def _circuit(self, angles: np.ndarray) -> QuantumCircuit:
        """From the fields' ground state, each layer evolves under the couplings, then fields."""
        circuit = QuantumCircuit(self.size())
        circuit.h(circuit.qubits)
        for gamma, beta in angles.reshape(-1, 2) / self.scale:
            for i, coupling in enumerate(self.couplings):
                circuit.rzz(gamma * coupling, i, i + 1)
            for i, field in enumerate(self.fields):
                circuit.rx(beta * field, i)
        return circuit

    def _train(self, ctx: Context) -> tuple[np.ndarray, float]:
        """Returns the best angles and their energy. It is local and not random."""
        matrix = self._hamiltonian().to_matrix(sparse=True) / self.scale

        def energy(angles: np.ndarray) -> float:
            state = Statevector(self._circuit(angles)).data
            return np.vdot(state, matrix @ state).real

        def report(intermediate_result) -> None:
            ctx.emit("train_step", value=float(intermediate_result.fun * self.scale))

        ramp = np.linspace(0, 1, self.params["layers"] + 2)[1:-1]
        start = np.column_stack([ramp, 1 - ramp]).ravel()
        best = minimize(energy, start, method="L-BFGS-B", tol=1e-6, callback=report)
        return best.x, float(best.fun * self.scale)
