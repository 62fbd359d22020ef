"""Questions about a search's candidates."""

import math
from pathlib import Path
from random import Random

import numpy as np

from load.chains import ising_energy
from load.questions import Json, Question, expect
from qassay_wire.discovery import (
    audit_request,
    bind_request,
    conjecture_request,
    evaluate_request,
    improve_request,
    mutate_request,
)

_EXAMPLES = Path(__file__).parents[2] / "examples" / "discovery"
_TOFFOLI = {"target": {"kind": "gate", "name": "toffoli"}}
_TILTED_GHZ = """\
from qiskit import QuantumCircuit

def build(n):
    qc = QuantumCircuit(n)
    qc.ry({angle!r}, 0)
    for qubit in range(1, n):
        qc.cx(qubit - 1, qubit)
    return qc
"""
_TILTED_TOFFOLI = """\
OPENQASM 3.0;
include "stdgates.inc";
qubit[3] q;
ccx q[0], q[1], q[2];
rz({angle!r}) q[{qubit}];
"""
_NO_GATES = 'OPENQASM 2.0;\ninclude "qelib1.inc";\nqreg q[3];\n'
_FIXED_PAIR = """\
OPENQASM 3.0;
include "stdgates.inc";
qubit[2] q;
ry({angle!r}) q[0];
cx q[0], q[1];
"""


def score_state(random: Random) -> Question:
    candidate, fitness = _tilted_ghz(random)
    return Question(
        "Evaluate", evaluate_request(candidate), lambda record: _check_score(record, fitness)
    )


def score_ground_state(random: Random) -> Question:
    qubits, field = random.randint(4, 8), random.uniform(0.5, 1.5)
    config = {"hamiltonian": {"kind": "tfim", "n_qubits": qubits, "h": field}}
    program = (_EXAMPLES / "tfim_ansatz.py").read_text()

    def check(record: Json) -> None:
        metrics = _metrics(record)
        lowest = ising_energy([1.0] * (qubits - 1), [field] * qubits)
        expect("e0", metrics["e0"], lowest)
        error = (lowest - metrics["e_best"]) / lowest
        expect("The variational bound's truth", error > 0, True)
        _check_score(record, -math.log10(error) - 0.002 * 3 * qubits)

    candidate = _candidate(random, program, "vqe_ground_state", config)
    return Question("Evaluate", evaluate_request(candidate), check)


def score_memory(random: Random) -> Question:
    """A repetition code's structure is checked. Its sampled error rate has no closed form."""
    distances, rounds = [3, random.choice([5, 7])], random.randint(3, 7)
    config = {"distances": distances, "rounds": rounds, "noise": {"p": random.uniform(1e-3, 5e-3)}}
    program = (_EXAMPLES / "repetition_code.py").read_text()

    def check(record: Json) -> None:
        keys = "fault_distance", "qubits", "detectors"
        got = [[row[key] for key in keys] for row in _metrics(record)["per_distance"]]
        wanted = [[d, 2 * d - 1, (d - 1) * (rounds + 1)] for d in distances]
        expect(f"Each distance's {keys}", got, wanted)

    candidate = _candidate(random, program, "qec_memory", config)
    return Question("Evaluate", evaluate_request(candidate), check)


def score_gate(random: Random) -> Question:
    """The candidate is OpenQASM, which needs no sandbox. It misses the Toffoli by one rotation."""
    angle = random.uniform(0.1, 3)
    program = _TILTED_TOFFOLI.format(angle=angle, qubit=random.randrange(3))
    config = _TOFFOLI | {"allowed_gates": ["CCX", "RZ"]}
    candidate = _candidate(random, program, "unitary_synthesis", config)
    fitness = math.cos(angle / 2) ** 2 / (1 - 1e-8)
    return Question(
        "Evaluate", evaluate_request(candidate), lambda record: _check_score(record, fitness)
    )


def score_surface(random: Random) -> Question:
    """Correlated matching on a code that protects both bases, and so keeps its whole score."""
    d, rounds = random.choice([3, 5]), random.randint(2, 9)
    noise, decoder = {"p": random.uniform(3e-3, 6e-3)}, "pymatching_correlated"
    config = {"distances": [d], "rounds": rounds, "noise": noise, "decoder": decoder}
    program = (_EXAMPLES / "surface_code.py").read_text()

    def check(record: Json) -> None:
        [row] = _metrics(record)["per_distance"]
        got = [row["fault_distance"], row["detectors"]]
        expect("The distance and the detectors", got, [d, (d * d - 1) * rounds])
        _check_score(record, -math.log10(row["ci95"][1]))

    candidate = _candidate(random, program, "qec_memory", config)
    return Question("Evaluate", evaluate_request(candidate), check)


def search_round(random: Random) -> Question:
    """One round of a search from nothing. Any state of three qubits needs at most 3 CX gates."""
    target = np.random.default_rng(random.getrandbits(32)).normal(size=8)
    target /= np.linalg.norm(target)
    config = {"target": {"kind": "amplitudes", "amplitudes": target.tolist()}}

    def check(answer: Json) -> None:
        # Qiskit takes a second to load, which the other scenarios need not pay.
        from qiskit import QuantumCircuit
        from qiskit.quantum_info import Statevector

        circuits = [QuantumCircuit.from_qasm_str(each["program"]) for each in answer["responses"]]
        hits = [c for c in circuits if abs(target @ Statevector(c).data) ** 2 >= 0.999]
        cheap = any(circuit.num_nonlocal_gates() <= 3 for circuit in hits)
        expect("The truth that a circuit makes the state in 3 CX gates", cheap, True)

    request = improve_request(_candidate(random, _NO_GATES, "state_synthesis", config), start=False)
    return Question("ImproveCircuit", request, check, whole_stream=True)


def bind_champion(random: Random) -> Question:
    """The target is cos(a/2)|00> + i sin(a/2)|11>, and the candidate lacks its phase."""
    angle = random.uniform(0.1, 1.4)
    amplitudes = [math.cos(angle / 2), 0, 0, [0, math.sin(angle / 2)]]
    config = {"target": {"kind": "amplitudes", "amplitudes": amplitudes}}
    program = _FIXED_PAIR.format(angle=angle)
    request = bind_request(_candidate(random, program, "state_synthesis", config), [])

    def check(answer: Json) -> None:
        expect("The fidelity", answer["value"], 1 - math.sin(angle) ** 2 / 2)
        expect("The number of CX gates", answer["gate_counts"]["cx"], 1)

    return Question("BindCandidate", request, check)


def conjecture(random: Random) -> Question:
    """With RY alone, each of the n terms of the mean of Z gives its angles a variance of 1/2n²."""
    largest = random.randint(16, 64)
    claim = {
        "id": "load",
        "statement": "Unentangled circuits have no plateau.",
        "prediction": {"quantity": "beta_upper95", "op": "<", "value": 0.05},
        "test_family": {"rotation_axes": ["Y"], "entangler": "none", "layers": [1, 8]},
        "n_range": [4, largest],
        "circuits": 5,
    }

    def check(answer: Json) -> None:
        found = answer["result"]
        variances = [item["points"][-1]["variance"] for item in found["evidence"]]
        expect("The last variances", variances, [1 / (2 * largest**2)] * 5)
        verdicts = [found["verdict"], found["normalized_verdict"]]
        expect("The verdicts", verdicts, ["refuted", "supported"])

    return Question("TestConjecture", conjecture_request(claim, random.getrandbits(31)), check)


def audit_state(random: Random) -> Question:
    """The record claims more than the candidate earns."""
    candidate, fitness = _tilted_ghz(random)
    claim = {"status": "scored", "fitness": fitness + random.uniform(2, 3)}

    def check(audit: Json) -> None:
        expect("The verdict", audit["verdict"], "exploit")
        expect("The audit's fitness", audit["audit_fitness"], fitness)

    return Question("Audit", audit_request(candidate | {"evaluation": claim}), check)


def mutate(random: Random) -> Question:
    """Mutants are random, so they need only be new, compile, and keep to the marked block."""
    head, count = f"# {random.getrandbits(48):x}\n", random.randint(1, 8)
    program = head + (_EXAMPLES / "w_state.py").read_text()
    fixed = program[: program.index("# EVOLVE-BLOCK-START")]

    def check(answer: Json) -> None:
        mutants = {mutation["program"] for mutation in answer["mutations"]} - {program}
        expect("The number of new programs", len(mutants), count)
        for mutant in mutants:
            expect("The text above the block", mutant[: len(fixed)], fixed)
            compile(mutant, "mutant", "exec")

    fields = {"program": program, "seed": random.getrandbits(32), "count": count}
    return Question("Mutate", mutate_request(fields), check)


def _tilted_ghz(random: Random) -> tuple[Json, float]:
    """Returns a candidate that makes cos(a/2)|0…0> + sin(a/2)|1…1>, and its fitness."""
    qubits, angle = random.randint(3, 8), random.uniform(0.1, 1.4)
    config = {"target": {"kind": "ghz", "n_qubits": qubits}}
    candidate = _candidate(random, _TILTED_GHZ.format(angle=angle), "state_synthesis", config)
    return candidate, (1 + math.sin(angle)) / 2 / 0.999


def _candidate(random: Random, program: str, kind: str, config: Json) -> Json:
    seed = random.getrandbits(48)
    return {
        "run_id": "load",
        "candidate_id": f"{seed:x}",
        "evaluator": {"kind": kind, "config": config},
        "program": program,
        "entry": "build",
        "seed": seed,
    }


def _metrics(record: Json) -> Json:
    outcome = record["status"], record["failure"] or record["rejection"], record["cache_hit"]
    expect("The status, fault and cache hit", outcome, ("scored", None, False))
    return record["metrics"]


def _check_score(record: Json, fitness: float) -> None:
    _metrics(record)
    expect("The fitness", record["fitness"], fitness)
