"""Writes a tiny workflow whose parts a test can replace.

The problem is to choose bits that minimize `weights · bits`. With the default weights the optimum
is -3 at [1, 1]. The quantum method samples a Bell pair, which gives [0, 0] or [1, 1].
"""

import json
import textwrap
from pathlib import Path
from typing import Any

import yaml

INPUT = {"weights": [-1, -2]}

METHODS = [
    {"id": "bell", "role": "quantum", "title": "Bell pair"},
    {"id": "exact", "role": "reference", "title": "Every choice", "what": "Tries them all."},
    {"id": "all-zero", "role": "classical", "title": "Nothing chosen"},
]

MANIFEST = {
    "schema_version": 1,
    "name": "toy",
    "version": "1.2.3",
    "family": "optimization",
    "summary": "Chooses bits",
    "license": "MIT",
    "entrypoint": "src.workflow:Toy",
    "inputs": {"schema": "schemas/input.json", "examples": ["examples/two.json"]},
    "outputs": {"schema": "schemas/output.json"},
    "parameters": [{"name": "shots", "type": "int", "default": 200, "min": 1, "max": 1000}],
    "methods": METHODS,
    "envelope": {"max_qubits": 4, "max_variables": 6},
}

_INPUT_SCHEMA = {
    "type": "object",
    "required": ["weights"],
    "properties": {"weights": {"type": "array", "items": {"type": "number"}}},
}
_OUTPUT_SCHEMA = {"type": "object", "required": ["bits"]}

_BASE = """
from qiskit import QuantumCircuit
from qsolve import InvalidSolution, Outcome, Workflow

def bell():
    circuit = QuantumCircuit(2)
    circuit.h(0)
    circuit.cx(0, 1)
    circuit.measure_all()
    return circuit

class Base(Workflow):
    def size(self):
        return len(self.input["weights"])

    def sample(self, ctx):
        shots = self.params["shots"]
        counts = ctx.backend.run(bell(), shots=shots).result().get_counts()
        return [{"solution": [int(b) for b in k], "p": n / shots} for k, n in counts.items()]

    def quantum(self, ctx):
        samples = self.sample(ctx)
        best = min((sample["solution"] for sample in samples), key=self.evaluate)
        return Outcome(best, self.evaluate(best), samples=samples)

    def reference(self, ctx):
        best = [int(weight < 0) for weight in self.input["weights"]]
        return Outcome(best, self.evaluate(best))

    def classical_all_zero(self, ctx):
        return Outcome([0] * self.size(), 0.0)

    def evaluate(self, solution):
        if any(bit not in (0, 1) for bit in solution):
            raise InvalidSolution("bits are 0 or 1")
        return float(sum(w * bit for w, bit in zip(self.input["weights"], solution)))

    def answer(self, outcome):
        return {"bits": outcome.solution}
"""

_HEADER = """
import os, random, sys, time
import numpy as np
from qiskit import QuantumCircuit
from qsolve import *
from .base import Base, bell

CACHE = []

class Toy(Base):
    pass
"""


def write_toy(
    parent: Path, body: str = "", *, cases: list[dict[str, Any]] | None = None, **manifest: Any
) -> Path:
    """Writes the workflow and returns its root.

    Args:
        parent: Where its folder goes.
        body: Methods that override those of the base class.
        cases: For `cases.yaml`. A case gets the default name and input unless it has its own.
        **manifest: Top-level keys to replace.
    """
    root = parent / "toy"
    listed = [
        {"name": f"case-{index}", "input_file": "examples/two.json", **case}
        for index, case in enumerate([{}] if cases is None else cases)
    ]
    files = {
        "qsolve.yaml": yaml.safe_dump(MANIFEST | manifest),
        "schemas/input.json": json.dumps(_INPUT_SCHEMA),
        "schemas/output.json": json.dumps(_OUTPUT_SCHEMA),
        "examples/two.json": json.dumps(INPUT),
        "benchmarks/cases.yaml": yaml.safe_dump({"cases": listed}),
        "src/__init__.py": "",
        "src/base.py": _BASE,
        "src/workflow.py": _HEADER + textwrap.indent(textwrap.dedent(body), "    "),
        "README.md": "# Toy\n",
        "LICENSE": "MIT\n",
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def quantum_returning(outcome: str) -> str:
    """Returns a class body whose quantum method sends its circuit, then returns this expression."""
    return f"def quantum(self, ctx):\n    self.sample(ctx)\n    return {outcome}\n"
