"""Questions for the analyses that came after the first six, and for a repair."""

import math
from random import Random

import numpy as np

from load.ansatz_questions import analysis, results_of
from load.chains import Chain
from load.questions import Json, Question, expect, label
from qassay.v1.runner_pb2 import Source
from qassay.v1.trainability_pb2 import AnalyzeRequest, RepairRequest
from qassay_wire.protocol import from_json

# Qubit q ends with ⟨Z⟩ = cos of the sum of its angles, since CZ commutes with Z.
_TILTS = """\
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

ansatz = QuantumCircuit({qubits})
for name in {vectors!r}:
    for qubit, angle in enumerate(ParameterVector(name, {qubits})):
        ansatz.ry(angle, qubit)
for qubit in range({bonds}):
    ansatz.cz(qubit, qubit + 1)
"""


def noisy_gradients(random: Random) -> Question:
    """Each gate on a qubit shrinks its ⟨Z⟩ by the depolarizing probability."""
    sizes = _sizes(random, random.randint(4, 8))
    one, two = random.uniform(0.001, 0.01), random.uniform(0.01, 0.05)
    noise = {"model": f"depolarizing:{one!r},{two!r}"}
    request = _tilts(sizes, ["t"], "gradients", {"noise": noise}, bonds=len(sizes) - 1)

    def check(answer: Json) -> None:
        bonds = [1, *[2] * (len(sizes) - 2), 1]
        shrunk = [a * (1 - one) * (1 - two) ** k for a, k in zip(sizes, bonds, strict=True)]
        rows = results_of(answer)["gradients"]["per_parameter"]
        expect("The variances", [row["variance"] for row in rows], [a**2 / 2 for a in shrunk])

    return Question("Analyze", request, check)


def wide_gradients(random: Random) -> Question:
    """The chain is too wide for a statevector, and small angles rule out exact variances."""
    qubits, seed = random.randint(40, 60), random.getrandbits(32)
    chain = Chain(qubits, random.randint(14, 16), qubits // 2, label(random))
    request = analysis(chain, ["gradients"], init="small", seed=seed, samples=16, max_samples=16)
    request.source.CopyFrom(chain.source())

    def check(answer: Json) -> None:
        points = np.random.default_rng(seed).normal(0, 0.1, (16, len(chain.gates)))
        found = results_of(answer)["gradients"]
        expect("cost_mean", found["cost_mean"], float(chain.costs(points).mean()))

    return Question("Analyze", request, check)


def training(random: Random) -> Question:
    chain = Chain(random.randint(4, 8), random.randint(2, 4), 1, label(random))
    request = analysis(chain, ["training"], seed=random.getrandbits(32))
    request.source.CopyFrom(chain.source())

    def check(answer: Json) -> None:
        found = results_of(answer)["training"]
        expect("The list of weights", [*found["best_point"]], chain.parameters)
        [energy] = chain.costs(np.array([[*found["best_point"].values()]]))
        expect("The best energy", found["best_energy"], float(energy))
        expect("The ground energy", found["ground_energy"], -1.0)
        expect("The truth that a restart reached it", found["reached"] > 0, True)

    return Question("Analyze", request, check)


def budget(random: Random) -> Question:
    """The schedule is found by sampling, so only its arithmetic is checked."""
    sizes = _sizes(random, 2)
    settings = {"budget": {"target_error": 0.1, "work_s": 1}, "seed": random.getrandbits(32)}

    def check(answer: Json) -> None:
        found = results_of(answer)["budget"]
        expect("The aim", found["aim"], -sum(sizes))
        got = [found[key] for key in ("verdict", "setting_count", "rotation_count")]
        expect("The verdict, settings and rotations", got, ["reached", 1, 2])
        expect("The device's time", found["device_s"], found["total_shots"] * 0.00025)

    return Question("Analyze", _tilts(sizes, ["t"], "budget", settings), check)


def loss(random: Random) -> Question:
    sizes = _sizes(random, 3)
    rows = _rows(random, 40, len(sizes))
    labels = [random.uniform(-1, 1) for _ in rows]
    settings = {"training": {"held_out": 0, "restarts": 4, "steps": 100}}
    data = {"rows": rows.tolist(), "labels": labels, "inputs": ["x"]}
    request = _tilts(sizes, ["x", "t"], "training", settings, data=data, loss={"name": "mse"})

    def check(answer: Json) -> None:
        found = results_of(answer)["training"]
        outputs = np.cos(rows + np.array([*found["best_point"].values()])) @ sizes
        expect("The least loss", found["best_energy"], float(np.mean((outputs - labels) ** 2)))

    return Question("Analyze", request, check)


def fisher(random: Random) -> Question:
    """A deep chain reaches every Gaussian state of even parity. They have n(n - 1) dimensions."""
    qubits = random.randint(4, 8)
    chain = Chain(qubits, qubits + random.randint(0, 2), 0, label(random))
    request = analysis(chain, ["fisher"], fisher={"max_layers": 0}, seed=random.getrandbits(32))
    request.source.CopyFrom(chain.source())

    def check(answer: Json) -> None:
        found, rank = results_of(answer)["fisher"], qubits * (qubits - 1)
        expect("The list of weights", [*found["point"]], chain.parameters)
        expect("The rank", found["rank"], rank)
        expect("The number of redundant weights", len(found["redundant"]), len(chain.gates) - rank)

    return Question("Analyze", request, check)


def kernel(random: Random) -> Question:
    qubits = random.randint(4, 8)
    rows = _rows(random, 100, qubits)
    data = {"rows": rows.tolist(), "inputs": ["x"]}
    settings = {"kernel": {"quick": True}}
    request = _tilts([1.0] * qubits, ["x"], "kernel", settings, bonds=qubits - 1, data=data)

    def check(answer: Json) -> None:
        matrix = (np.cos((rows[:, None] - rows) / 2) ** 2).prod(axis=2)
        entries, found = matrix[np.triu_indices(len(rows), 1)], results_of(answer)["kernel"]
        expect("The mean", found["off_diagonal_mean"], float(entries.mean()))
        expect("The variance", found["off_diagonal_variance"], float(entries.var()))

    return Question("Analyze", request, check)


def repair(random: Random) -> Question:
    """The product of every qubit's Z has a plateau, and a repair must still reach its minimum."""
    qubits, size = random.randint(9, 10), random.uniform(1, 2)
    job = _tilts([1.0] * qubits, ["t"], "gradients", {"seed": random.getrandbits(32)})
    job.observable = "*".join([repr(size), *(f"Z{qubit}" for qubit in range(qubits))])

    def check(answer: Json) -> None:
        got = [answer["verdict"], answer["before"]["weights"]]
        expect("The verdict and the number of weights", got, ["repaired", qubits])
        lowest = min(answer["repairs"][0]["after"]["energies"])
        expect("The truth that it trains", math.isclose(lowest, -size, rel_tol=0.01), True)

    return Question("Repair", RepairRequest(job=job), check)


def _sizes(random: Random, qubits: int) -> list[float]:
    return [random.uniform(0.5, 1.5) for _ in range(qubits)]


def _rows(random: Random, count: int, width: int) -> np.ndarray:
    return np.random.default_rng(random.getrandbits(32)).uniform(0, 2, (count, width))


def _tilts(
    sizes: list[float],
    vectors: list[str],
    name: str,
    settings: Json,
    bonds: int = 0,
    **fields: Json,
) -> AnalyzeRequest:
    """Returns a job on one layer of RY for each vector, whose cost is Σ size·Z."""
    observable = " + ".join(f"{size!r}*Z{qubit}" for qubit, size in enumerate(sizes))
    job = {"observable": observable, "analyses": [name], "settings": settings, **fields}
    request = from_json(job, AnalyzeRequest)
    code = _TILTS.format(qubits=len(sizes), vectors=vectors, bonds=bonds)
    request.source.CopyFrom(Source(code=code))
    return request
