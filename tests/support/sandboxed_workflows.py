"""A small honest workflow, and a way to write variants of it for sandboxed runs."""

import json
import tempfile
from pathlib import Path
from textwrap import dedent, indent

import pytest
import yaml

from qassay import Client, QassayError
from support.servers import Server

INPUT = {"weights": [1, 2]}
_MANIFEST = {
    "schema_version": 1,
    "name": "heaviest",
    "version": "1.0.0",
    "family": "test",
    "summary": "Finds the heaviest choice of two items",
    "license": "MIT",
    "entrypoint": "src.workflow:Variant",
    "inputs": {"schema": "input.json", "examples": ["example.json"]},
    "outputs": {"schema": "output.json"},
    "parameters": [{"name": "rounds", "type": "int", "default": 1}],
    "methods": [
        {"id": "bell", "role": "quantum", "title": "Bell pair"},
        {"id": "exact", "role": "reference", "title": "Exact"},
        {"id": "guess", "role": "classical", "title": "Guess"},
    ],
    "envelope": {"max_qubits": 26, "max_variables": 26},
}
_HONEST = """\
from pathlib import Path

from qiskit import QuantumCircuit

from qsolve import Estimate, Outcome, Workflow


def bell():
    circuit = QuantumCircuit(2)
    circuit.h(0)
    circuit.cx(0, 1)
    circuit.measure_all()
    return circuit


class Honest(Workflow):
    def size(self):
        return 2

    def evaluate(self, solution):
        scale = float(Path(__file__).with_name("scale.txt").read_text())
        return -scale * sum(w * x for w, x in zip(self.input["weights"], solution))

    def quantum(self, ctx):
        counts = ctx.backend.run(bell(), shots=100).result().get_counts()
        samples = [{"solution": [*map(int, b)], "p": n / 100} for b, n in counts.items()]
        return Outcome([1, 1], self.evaluate([1, 1]), samples=samples)

    def reference(self, ctx):
        return Outcome([1, 1], self.evaluate([1, 1]))

    def classical_guess(self, ctx):
        return Outcome([0, 1], self.evaluate([0, 1]))

    def answer(self, outcome):
        return {"chosen": outcome.solution, "seen": outcome.details.get("seen")}

    def estimate(self, target):
        return Estimate(qubits=2, circuits_on_target=1, shots_on_target=100)
"""
_HEAD = """\
import os, random, sys, time

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister

from qsolve import Estimate, Outcome

from .parts.honest import Honest, bell


class Variant(Honest):
    pass
"""


def write_workflow(
    parent: Path, methods: str = "", *, cases: list | None = None, **manifest: object
) -> Path:
    """Returns a new folder whose workflow has these methods in place of the honest ones."""
    root = Path(tempfile.mkdtemp(dir=parent))
    cases = cases or [{"name": "plain", "input_file": "example.json"}]
    files = {
        "qsolve.yaml": yaml.safe_dump(_MANIFEST | manifest),
        "input.json": json.dumps({"type": "object", "required": ["weights"]}),
        "output.json": json.dumps({"type": "object"}),
        "example.json": json.dumps(INPUT),
        "benchmarks/cases.yaml": yaml.safe_dump({"cases": cases}),
        "src/__init__.py": "",
        "src/parts/__init__.py": "",
        "src/parts/honest.py": _HONEST,
        "src/parts/scale.txt": "1",
        "src/workflow.py": _HEAD + indent(dedent(methods), "    "),
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def before_quantum(code: str) -> str:
    """Returns a quantum method that runs `code`, is then honest, and answers with any `seen`."""
    body = f"seen = None\n{dedent(code)}\noutcome = super().quantum(ctx)\n"
    body += "outcome.details['seen'] = seen\nreturn outcome\n"
    return "def quantum(self, ctx):\n" + indent(body, "    ")


def client_of(server: Server) -> Client:
    return Client(server.grpc_address, token=server.token)


def refusal_of(server: Server, folder: Path, **options: object) -> QassayError:
    """Returns the error that running the workflow must raise."""
    with pytest.raises(QassayError) as caught:
        client_of(server).run(folder, INPUT, **options)
    return caught.value
