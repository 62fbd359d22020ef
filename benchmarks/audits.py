"""Audits records of honest candidates, 50 for each evaluator. All must be `consistent`.

Programs, configs and stages take turns, and every record has a seed of its own.
"""

import argparse
import itertools
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from qassay import Client
from support import ansatz_spellings, synthesis_spellings

EXAMPLES = Path(__file__).parent.parent / "examples" / "discovery"
ANSATZE = "efficient_su2", "real_amplitudes"
LIBRARY = """\
from qiskit.circuit.library import {name}
def build(n_qubits, n_layers=2):
    return {name}(n_qubits, reps=n_layers, entanglement="linear")
"""
GENERATED = """\
import stim
def build(distance, rounds):
    return stim.Circuit.generated("{name}", distance=distance, rounds=rounds)
"""

Case = tuple[str, dict[str, Any]]


def example(name: str) -> str:
    return (EXAMPLES / f"{name}.py").read_text()


def synthesis() -> Iterator[Case]:
    yield example("w_unrolled"), {}
    for width in (3, 5, 7):
        yield example("w_state"), {"target": {"n_qubits": width}}
        yield example("ghz"), {"target": {"kind": "ghz", "n_qubits": width}, "cost": "depth"}
    for kind in ("haar", "dicke"):
        yield LIBRARY.format(name="efficient_su2"), {"target": {"kind": kind, "n_qubits": 4}}
    yield example("w_state"), {"cost": "t_count"}
    yield from synthesis_spellings.states()


def ground_states() -> Iterator[Case]:
    programs = example("tfim_ansatz"), *(LIBRARY.format(name=name) for name in ANSATZE)
    for program, kind in itertools.product(programs, ("tfim", "heisenberg", "xxz")):
        yield program, {"hamiltonian": {"kind": kind, "n_qubits": 4 if kind == "xxz" else 6}}
    yield example("tfim_ansatz"), {"training": {"init": "small"}}
    yield from ansatz_spellings.ground_states()


def memories() -> Iterator[Case]:
    generated = "repetition_code:memory", "surface_code:rotated_memory_x"
    programs = [example("repetition_code"), example("surface_code")]
    programs += [GENERATED.format(name=name) for name in generated]
    for program, model in itertools.product(programs, ("uniform", "si1000", "biased_z")):
        yield program, {"noise": {"model": model}}
    yield example("repetition_code"), {"noise": {"p": 0.01}, "distances": [3, 5, 7]}


def frontiers() -> Iterator[Case]:
    yield example("frontier"), {}
    for layers in (2, 3):
        yield example("frontier"), {"qubits": [6, 8, 12, 16], "n_layers": layers}
        yield LIBRARY.format(name="efficient_su2"), {"qubits": [4, 6, 8], "n_layers": layers}
    yield from ansatz_spellings.families()


CASES = {
    "state_synthesis": synthesis,
    "unitary_synthesis": synthesis_spellings.gates,
    "vqe_ground_state": ground_states,
    "qec_memory": memories,
    "trainability_frontier": frontiers,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--each", type=int, default=50, help="audits for each evaluator")
    parser.add_argument("kinds", nargs="*", default=list(CASES), help="by default, all")
    arguments = parser.parse_args()
    count = arguments.each
    met = True
    with Client() as client, ThreadPoolExecutor(2) as threads:

        def judge(kind: str, seed: int, case: Case) -> str:
            program, config = case
            stage = "screen" if seed % 4 == 3 else "full"
            record = client.evaluate(program, kind, config, seed=seed, stage=stage)
            if record.status != "scored":
                print(f"{kind}, seed {seed}, {config}:\n{record}")
                return record.status
            audit = client.audit(program, record, config)
            if audit.verdict != "consistent":
                print(f"{kind}, seed {seed}, {config}: {audit.verdict}, {audit.reasons}")
            return audit.verdict

        for kind in arguments.kinds:
            listed = itertools.cycle(CASES[kind]())
            verdicts = Counter(threads.map(judge, [kind] * count, range(count), listed))
            good = verdicts.keys() == {"consistent"}
            met &= good
            print(f"{kind:24}{dict(verdicts)}   {'met' if good else 'MISSED'}", flush=True)
    return not met


if __name__ == "__main__":
    sys.exit(main())
